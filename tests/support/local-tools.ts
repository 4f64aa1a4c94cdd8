// The file and shell tools on their real providers and facades, all in this process and in a folder of their own.
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { rgPath } from '@vscode/ripgrep'
import { Ajv } from 'ajv'
import { onTestFinished, vi } from 'vitest'
import { Jobs } from '../../host/services/jobs.ts'
import { fsFacade } from '../../isolates/guest/facades/fs.ts'
import { jobsFacade } from '../../isolates/guest/facades/jobs.ts'
import { shellFacade } from '../../isolates/guest/facades/shell.ts'
import { subprocessFacade } from '../../isolates/guest/facades/subprocess.ts'
import { Context } from '../../kernel/index.ts'
import * as fsSandbox from '../../plugins/fs-sandbox/index.ts'
import * as shell from '../../plugins/shell/index.ts'
import * as subprocess from '../../plugins/subprocess-sandbox/index.ts'
import * as toolBash from '../../plugins/tool-bash/index.ts'
import * as toolFs from '../../plugins/tool-fs/index.ts'
import * as toolSearch from '../../plugins/tool-search/index.ts'
import * as toolEditor from '../../plugins/tool-str-replace-editor/index.ts'

const ajv = new Ajv({ strict: false })

export async function startTools(files: Record<string, string | Uint8Array> = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'cordon-tools-')))
  const [workspace, tmp, outside] = [join(root, 'workspace'), join(root, 'tmp'), process.cwd()]
  const put = (path: string, content: string | Uint8Array) => {
    mkdirSync(dirname(join(workspace, path)), { recursive: true })
    writeFileSync(join(workspace, path), content)
  }
  for (const folder of [workspace, tmp]) mkdirSync(folder)
  for (const [path, content] of Object.entries(files)) put(path, content)
  // The providers take their workspace and temporary folder from the process, as they do in a sandbox.
  process.chdir(workspace)
  vi.stubEnv('TMPDIR', tmp)
  vi.stubEnv('PATH', `${dirname(rgPath)}:${process.env.PATH}`)

  const ctx = new Context()
  const tools = new Map()
  const fibers = []
  const stop = async () => {
    for (const fiber of fibers.splice(0).reverse()) await fiber.dispose()
  }
  onTestFinished(async () => {
    await stop()
    process.chdir(outside)
    vi.unstubAllEnvs()
    rmSync(root, { recursive: true, force: true })
  })
  ctx.provide('tools', { register: (tool) => tools.set(tool.name, tool) })
  for (const plugin of [fsSandbox, subprocess, shell]) fibers.push(await ctx.plugin(plugin))
  for (const [name, facade] of Object.entries({ fs: fsFacade, shell: shellFacade, subprocess: subprocessFacade })) {
    const service = ctx.get(name)
    const remote = { ...service }
    for (const [key, method] of Object.entries(facade)) service[key] = (...args) => method(remote, ...args)
  }
  fibers.push(await ctx.plugin(Jobs))
  const jobs = ctx.get('jobs')
  jobs.start = function (job) {
    return jobsFacade.start.call({ ctx: this.ctx }, jobs, job)
  }
  for (const plugin of [toolBash, toolFs, toolSearch, toolEditor]) fibers.push(await ctx.plugin(plugin))

  /** Checks the arguments and the value against the tool's schemas, and gives the blocks that the model would get. */
  async function blocks(name: string, args: object, signal = new AbortController().signal) {
    const tool = tools.get(name)
    if (!ajv.validate(tool.parameters, args)) throw new Error(ajv.errorsText())
    const value = JSON.parse(JSON.stringify(await tool.execute(args, { callId: 'call', name, signal })))
    if (!ajv.validate(tool.output.schema, value)) throw new Error(ajv.errorsText())
    return tool.output.render(args, value)
  }
  const call = async (...args: Parameters<typeof blocks>): Promise<string> => (await blocks(...args))[0].text
  const bytes = (path: string) => readFileSync(join(workspace, path))
  return { ctx, workspace, tmp, put, bytes, text: (path: string) => bytes(path).toString(), call, blocks, stop }
}

/** A process that has exited but was not reaped counts as gone. */
export function isRunning(pid: number | string): boolean {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${Number(pid)}/stat`, 'utf8'))
  } catch {
    return false
  }
}
