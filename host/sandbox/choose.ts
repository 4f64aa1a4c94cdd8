// Picks a backend and proves it. There is no path from a failure here to running on the host.
import { hash } from 'node:crypto'
import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { exitCodes, UserError } from '../errors.ts'
import { packageRoot } from '../paths.ts'
import { oneLine } from '../terminal-text.ts'
import { bwrapDriver } from './bwrap.ts'
import { ownContainerId } from './docker-siblings.ts'
import { dockerDriver } from './docker.ts'
import { realPath, textOf } from './files.ts'
import { landlockDriver } from './landlock.ts'
import { endIfUnprotected } from './mount-watch.ts'
import { probe } from './probe.ts'
import type { BackendDriver, BackendOptions, Guarantee, SandboxBackend } from './types.ts'
import { startUnconfined } from './unconfined.ts'

/** In order of preference. */
const drivers: Record<string, BackendDriver> = { docker: dockerDriver, bwrap: bwrapDriver, landlock: landlockDriver }

/** These may send the workspace to another machine, so on Linux they are used only by name. */
const remoteDrivers: Record<string, () => Promise<BackendDriver>> = {
  kubernetes: async () => (await import('./remote/kubernetes.ts')).kubernetesDriver,
  'docker-remote': async () => (await import('./remote/docker.ts')).remoteDockerDriver,
}

export const backendNames: readonly string[] = [...Object.keys(drivers), ...Object.keys(remoteDrivers), 'none']

const proofLifeMs = 24 * 60 * 60 * 1000
/** How long a backend that failed is passed over in favour of the next, before it is tried again. */
const failureLifeMs = 10 * 60 * 1000

export interface ChooseOptions extends BackendOptions {
  requested?: string
  required: readonly Guarantee[]
}

export type Diagnosis = { name: string } & (
  { ok: true; guarantees: readonly Guarantee[] } | { ok: false; /** The cause and the remedy. */ problem: string }
)

type Outcome = { prepared: unknown } | { problem: string }

const messageOf = (error: unknown): string => oneLine((error as Error).message, 400).replace(/\.$/, '')

function withRealPaths<Options extends BackendOptions>(options: Options): Options {
  return { ...options, workspace: realPath(options.workspace), home: realPath(options.home) }
}

function proofFolder({ home, workspace }: Pick<BackendOptions, 'home' | 'workspace'>): string {
  return join(home, 'sandbox', 'probes', hash('sha256', realPath(workspace)).slice(0, 16))
}

function proofFile(name: string, location: string, options: BackendOptions): string {
  const { image, env } = options
  const key = [
    location,
    image,
    env.CORDON_BASE_IMAGE,
    process.getuid?.(),
    process.execPath,
    process.version,
    ownContainerId(),
    packageRoot,
  ]
  return join(proofFolder(options), `${name}-${hash('sha256', JSON.stringify(key)).slice(0, 16)}.json`)
}

function recall(file: string): Outcome | undefined {
  try {
    const stored = JSON.parse(textOf(file) ?? '') as Outcome & { expires: number }
    return stored.expires > Date.now() ? stored : undefined
  } catch {
    return undefined // Missing, or half written by another start: probe again.
  }
}

async function prove(driver: BackendDriver, location: string, file: string, options: BackendOptions): Promise<Outcome> {
  let outcome: Outcome
  try {
    outcome = { prepared: await driver.prepare(location, options) }
    await probe(driver.create(outcome.prepared, options), options)
  } catch (error) {
    if (error instanceof UserError) throw error
    outcome = { problem: `${messageOf(error)}; ${driver.remedy(messageOf(error))}` }
  }
  const expires = Date.now() + ('problem' in outcome ? failureLifeMs : proofLifeMs)
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 })
  writeFileSync(file, JSON.stringify({ ...outcome, expires }), { mode: 0o600 })
  return outcome
}

/** Forgets what is known about this workspace, so that the next `chooseBackend` probes again. */
export function forgetProbe(options: Pick<BackendOptions, 'home' | 'workspace'>): void {
  rmSync(proofFolder(options), { recursive: true, force: true })
}

function guarded(backend: SandboxBackend, driver: BackendDriver, options: BackendOptions): SandboxBackend {
  return {
    ...backend,
    async start(spec) {
      try {
        return await (backend.hasNoNamespaces ? backend.start(spec) : endIfUnprotected(spec, () => backend.start(spec)))
      } catch (error) {
        if (error instanceof UserError) throw error
        forgetProbe(options)
        const message = `The ${backend.name} sandbox did not start: ${messageOf(error)}. Try again, or ${driver.remedy(messageOf(error))}.`
        throw new UserError(message, exitCodes.noSandbox, { cause: error })
      }
    },
  }
}

/** The backend, or what is wrong with it. `trusts` says which stored outcomes need no new probe. */
async function open(
  name: string,
  options: BackendOptions,
  trusts: (stored: Outcome) => boolean,
): Promise<SandboxBackend | { problem: string; present: boolean }> {
  if (name === 'none') return { name, guarantees: [], start: startUnconfined }
  const driver = drivers[name] ?? (await remoteDrivers[name]!())
  let location: string
  try {
    location = await driver.locate(options)
  } catch (error) {
    return { problem: messageOf(error), present: false }
  }
  const file = proofFile(name, location, options)
  const stored = recall(file)
  const outcome = stored && trusts(stored) ? stored : await prove(driver, location, file, options)
  if ('problem' in outcome) return { problem: outcome.problem, present: true }
  return guarded(driver.create(outcome.prepared, options), driver, options)
}

/**
 * Elsewhere than on Linux, an engine runs in a virtual machine and gets copies. Sharing the files would not do: where
 * the file system ignores case, `.git/CONFIG` leads around a read-only mount on `.git/config`.
 */
const automatic = (): string[] => (process.platform === 'linux' ? Object.keys(drivers) : ['docker-remote'])

export const runsImages = (name: string): boolean => name === 'docker' || name in remoteDrivers

function candidates({ requested, image }: Omit<ChooseOptions, 'required'>): string[] {
  if (requested !== undefined && !backendNames.includes(requested)) {
    throw new UserError(`Unknown sandbox "${oneLine(requested, 40)}". Choose one of: ${backendNames.join(', ')}.`)
  }
  if (image !== undefined && requested !== undefined && !runsImages(requested)) {
    throw new UserError(`The ${requested} sandbox does not run images. Drop --image, or use --sandbox docker.`)
  }
  return requested ? [requested] : automatic().filter((name) => !image || runsImages(name))
}

export async function chooseBackend(given: ChooseOptions): Promise<SandboxBackend> {
  const options = withRealPaths(given)
  const names = candidates(options)
  const problems: string[] = []
  const passedOver: string[] = []
  for (const name of names) {
    const opened = await open(name, options, (stored) => 'prepared' in stored || name !== names.at(-1))
    if ('problem' in opened) {
      problems.push(`${name}: ${opened.problem}.`)
      if (opened.present) passedOver.push(problems.at(-1)!)
      continue
    }
    const missing = options.required.filter((guarantee) => !opened.guarantees.includes(guarantee))
    if (missing.length === 0) {
      for (const problem of passedOver) options.progress?.(`Using the ${name} sandbox instead of ${problem}`)
      return opened
    }
    const remedy = name === 'landlock' ? 'in a container, pass --policy ci' : 'choose another --sandbox or --policy'
    problems.push(`${name}: it does not guarantee ${missing.join(', ')}, as the policy requires; ${remedy}.`)
  }
  forgetProbe(options)
  throw new UserError(`No working sandbox. ${problems.join(' ')}`, exitCodes.noSandbox)
}

/** Probes afresh the backend that is requested, or else each that Cordon could choose, in order of preference. */
export function diagnoseBackends(given: Omit<ChooseOptions, 'required'>): Promise<Diagnosis[]> {
  const options = withRealPaths(given)
  return Promise.all(
    (options.requested === undefined ? automatic() : candidates(options)).map(async (name): Promise<Diagnosis> => {
      const opened = await open(name, options, () => false)
      return 'problem' in opened
        ? { name, ok: false, problem: opened.problem }
        : { name, ok: true, guarantees: opened.guarantees }
    }),
  )
}
