import { spawnSync } from 'node:child_process'
import { accessSync, constants, mkdirSync, mkdtempSync, rmSync, statSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { exitCodes, UserError } from '../../errors.ts'
import { fileError } from '../../files/private-file.ts'
import { cordonHome, packageRoot } from '../../paths.ts'
import { loadPolicy } from '../../policy/index.ts'
import { checkWorkspace, diagnoseBackends, runsImages } from '../../sandbox/index.ts'
import type { Diagnosis, Guarantee } from '../../sandbox/index.ts'
import { Credentials } from '../../secrets/index.ts'
import { oneLine } from '../../terminal-text.ts'

const help = `Usage: cordon doctor [options]

Checks Node, CORDON_HOME, the workspace, the policy, the model's settings and each sandbox, and says what to fix.
It sends nothing to a model. Exits 4 if no sandbox works, and 1 if another check fails.

  --workspace DIR      Default: the current folder
  --policy NAME|FILE   As for cordon run
  --sandbox BACKEND    Try only this one. kubernetes and docker-remote are tried only by name
  --image NAME         The image to try it with
  --json               Print one JSON value`

const options = {
  workspace: { type: 'string', default: '.' },
  policy: { type: 'string' },
  sandbox: { type: 'string' },
  image: { type: 'string' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const

/** A warning is something that not every run needs. */
type Finding = [status: 'ok' | 'warn' | 'fail', detail: string]

export async function main(argv: string[]): Promise<number> {
  const { values } = parseArgs({ args: argv, options })
  if (values.help) {
    console.log(help)
    return exitCodes.done
  }
  const { env } = process
  const home = cordonHome(env)
  const checks: { name: string; status: Finding[0]; detail: string }[] = []
  async function check(name: string, examine: () => Finding | Promise<Finding>): Promise<boolean> {
    const [status, detail] = await Promise.try(examine).catch((error: Error): Finding => ['fail', error.message])
    checks.push({ name, status, detail: oneLine(detail) })
    if (!values.json) console.log(`${status.padEnd(4)}  ${name.padEnd(9)}  ${oneLine(detail)}`)
    return status !== 'fail'
  }

  await check('node', examineNode)
  const homeWorks = await check('home', () => examineHome(home))
  const workspaceWorks = await check('workspace', () => ['ok', checkWorkspace(values.workspace, home, env)])

  // Stand-ins let the other checks go on when the home or the workspace is at fault.
  const scratch = mkdtempSync(join(tmpdir(), 'cordon-doctor-'))
  let sandboxWorks: boolean
  try {
    const place = {
      home: homeWorks ? home : mkdtempSync(join(scratch, 'home-')),
      workspace: workspaceWorks ? values.workspace : mkdtempSync(join(scratch, 'workspace-')),
      env,
    }
    let required: readonly Guarantee[] = []
    await check('policy', async () => {
      const { name, require, workspaceConfig } = await loadPolicy({ ...place, flag: values.policy })
      required = require
      return workspaceConfig.notice ? ['warn', `${name}. ${workspaceConfig.notice}`] : ['ok', name]
    })
    await check('model', () => examineModel(new Credentials(place.home, env), env))
    sandboxWorks = await check('sandbox', async () => {
      const diagnoses = await diagnoseBackends({
        ...place,
        requested: values.sandbox,
        image: values.image,
        progress: console.error,
      })
      const working: string[] = []
      for (const diagnosis of diagnoses) {
        const finding = describeBackend(diagnosis, required, values.image)
        await check(diagnosis.name, () => finding)
        if (finding[0] === 'ok') working.push(diagnosis.name)
      }
      if (!working[0]) return ['fail', 'None works. Mend one of those above.']
      return ['ok', values.sandbox ? `runs can use ${working[0]}` : `runs will use ${working[0]}`]
    })
  } finally {
    rmSync(scratch, { recursive: true, force: true })
  }

  const ok = checks.every(({ status }) => status !== 'fail')
  if (values.json) console.log(JSON.stringify({ ok, checks }))
  return ok ? exitCodes.done : sandboxWorks ? exitCodes.failed : exitCodes.noSandbox
}

/** In another process, because the supervisor never loads isolated-vm. */
function examineNode(): Finding {
  const args = ['--no-node-snapshot', '-e', `require('isolated-vm')`]
  if (spawnSync(process.execPath, args, { cwd: packageRoot, env: {} }).status === 0) {
    return ['ok', `${process.version} at ${process.execPath}, with isolated-vm`]
  }
  return ['fail', `Node ${process.version} cannot load isolated-vm. Install Cordon again, using Node 24.`]
}

function examineHome(home: string): Finding {
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 })
    accessSync(home, constants.R_OK | constants.W_OK | constants.X_OK)
  } catch (error) {
    throw new UserError(`${fileError(home, 'written', error).message} CORDON_HOME can name another folder.`)
  }
  return statSync(home).mode & 0o077 ? ['warn', `${home} is open to other users. Run: chmod 700 ${home}`] : ['ok', home]
}

/** Says what is set and where, but shows no key, and of a URL only its origin: the rest can hold one. */
function examineModel(credentials: Credentials, env: NodeJS.ProcessEnv): Finding {
  const settings: string[] = []
  for (const name of ['DEEPSEEK_API_KEY', 'OPENAI_API_KEY']) {
    const { source } = credentials.describe(name)
    if (source) settings.push(`${name} is in ${source === 'env' ? 'the environment' : credentials.file}`)
  }
  const isUsable = settings.length > 0 || env.OPENAI_BASE_URL?.trim()
  for (const name of ['DEEPSEEK_BASE_URL', 'OPENAI_BASE_URL']) {
    const value = env[name]?.trim()
    if (!value) continue
    const url = URL.parse(value)
    if (!url || !/^https?:$/.test(url.protocol)) {
      return ['fail', `${name} is not an http or https URL. Set it to one such as http://localhost:8000/v1.`]
    }
    settings.push(`${name} points at ${url.origin}`)
  }
  if (isUsable) return ['ok', settings.join('; ')]
  return [
    'warn',
    'None is set up, unless a patch file names one. Set DEEPSEEK_API_KEY or OPENAI_API_KEY; for a local server, set OPENAI_BASE_URL and pass --model NAME.',
  ]
}

function describeBackend(diagnosis: Diagnosis, required: readonly Guarantee[], image: string | undefined): Finding {
  if (!diagnosis.ok) return ['warn', diagnosis.problem]
  if (image !== undefined && !runsImages(diagnosis.name)) return ['warn', 'it works, but runs no images; drop --image']
  const missing = required.filter((guarantee) => !diagnosis.guarantees.includes(guarantee))
  if (missing.length > 0) return ['warn', `it does not guarantee ${missing.join(', ')}, as the policy requires`]
  return ['ok', `guarantees ${diagnosis.guarantees.join(', ')}`]
}
