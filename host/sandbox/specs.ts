// What a session's sandbox and a plugin's sandbox contain. Both start from nothing.
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { defaultLimits } from '../../sdk/limits.ts'
import { UserError } from '../errors.ts'
import { cordonHome } from '../paths.ts'
import { isWithin, realPath } from './files.ts'
import type { GitWatch } from './git-watch.ts'
import { configReader, lastValue } from './git.ts'
import type { Setting } from './git.ts'
import { sandboxHome } from './mounts.ts'
import { atHostPath } from './runtime.ts'
import type { Limits, Mount, SandboxSpec } from './types.ts'
import { checkWorkspace, workspaceMounts } from './workspace.ts'

export interface PathGrant {
  path: string
  write: boolean
  isEssential?: boolean
}

export interface SessionOptions {
  sessionId: string
  workspace: string
  /** CORDON_HOME. */
  home: string
  /** The supervisor's environment, from which a few harmless variables are passed on. */
  env: NodeJS.ProcessEnv
  nodeArgs: string[]
  readOnly?: boolean
  /** For a plugin's commands: its name, and the folder that takes the place of a session's home and /tmp. */
  plugin?: { name: string; home: string }
  gitWatch?: GitWatch
  extraMounts?: readonly (Mount | PathGrant)[]
  limits?: Partial<Limits>
}

export interface PluginOptions {
  label: string
  nodeArgs: string[]
  packageDir?: string
  /** Made if it is missing. It is the plugin's HOME and DSH_HOME. */
  pluginHome?: string
  paths?: readonly PathGrant[]
  workspace?: PathGrant
  gitWatch?: GitWatch
  /** A PATH whose programs should work inside, as they do in a session's sandbox. */
  programs?: string
  limits?: Partial<Limits>
  /** CORDON_HOME, if it is not the one that this process's environment names. */
  home?: string
}

const sandboxLimits: Limits = {
  memoryMb: defaultLimits.sandboxMemoryMb,
  cpus: defaultLimits.sandboxCpus,
  processes: defaultLimits.sandboxProcesses,
}

const passedOn = /^(PATH|TERM|COLORTERM|NO_COLOR|TZ|CI|JAVA_HOME|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL))$/

/** The user's own locale may not be installed in an image; this one always is. */
const locale = { LANG: 'C.UTF-8' }

function gitIdentity(settings: Setting[]): Record<string, string> {
  const identity: Record<string, string> = {}
  for (const role of ['author', 'committer']) {
    for (const field of ['name', 'email']) {
      const value = lastValue(settings, `${role}.${field}`) ?? lastValue(settings, `user.${field}`)
      if (value) identity[`GIT_${role}_${field}`.toUpperCase()] = value
    }
  }
  return identity
}

function privateFolder(path: string): string {
  mkdirSync(path, { recursive: true, mode: 0o700 })
  return realPath(path)
}

function grantedMount(grant: Mount | PathGrant, home: string, workspace: string | undefined): Mount {
  const { source: given, target, write } = 'path' in grant ? atHostPath(grant.path, grant.write) : grant
  const source = realPath(given)
  if (isWithin(home, source)) {
    throw new UserError(`Cannot show ${given} in a sandbox: it contains CORDON_HOME. Grant a narrower path.`)
  }
  if (workspace && isWithin(given, workspace) && !isWithin(source, workspace)) {
    throw new UserError(
      `Cannot show ${given} in a sandbox: it links out of the workspace. Grant ${source} if you mean it.`,
    )
  }
  const shownAt = workspace && isWithin(given, workspace) && given === target ? source : target
  return { source, target: shownAt, write, ...(grant.isEssential && { isEssential: true }) }
}

/** Where a session's home and /tmp are kept. */
export function sessionState(home: string, sessionId: string): string {
  return join(realPath(home), 'sessions', sessionId)
}

export function sessionSpec(options: SessionOptions): SandboxSpec {
  const { sessionId, env, nodeArgs, plugin } = options
  if (!/^\w[\w.-]*$/.test(sessionId)) throw new TypeError(`Not a session id: ${JSON.stringify(sessionId)}`)
  const workspace = checkWorkspace(options.workspace, options.home, env)
  const home = realPath(options.home)
  const state = sessionState(home, sessionId)
  const readConfig = configReader(workspace, env)
  const inherited = Object.entries(env).filter(([name, value]) => passedOn.test(name) && value !== undefined)
  const homes: Record<string, string> = plugin ? { HOME: plugin.home, DSH_HOME: plugin.home } : { HOME: sandboxHome }
  const ownFolders = plugin
    ? [atHostPath(privateFolder(plugin.home), true)]
    : [
        { source: privateFolder(join(state, 'home')), target: sandboxHome, write: true },
        { source: privateFolder(join(state, 'tmp')), target: '/tmp', write: true },
      ]
  return {
    label: plugin ? `commands of ${plugin.name}` : `session ${sessionId}`,
    nodeArgs,
    cwd: workspace,
    env: { ...locale, ...gitIdentity(readConfig()), ...Object.fromEntries(inherited), ...homes },
    mounts: [
      ...ownFolders,
      ...workspaceMounts(workspace, !options.readOnly, home, readConfig, options.gitWatch),
      ...(options.extraMounts ?? []).map((grant) => grantedMount(grant, home, workspace)),
    ],
    limits: { ...sandboxLimits, ...options.limits },
    toolchains: true,
  }
}

export function pluginSpec(options: PluginOptions): SandboxSpec {
  const { label, nodeArgs, packageDir } = options
  const home = realPath(options.home ?? cordonHome(process.env))
  const workspace = options.workspace && checkWorkspace(options.workspace.path, home)
  const pluginHome = options.pluginHome && privateFolder(options.pluginHome)
  const ownFolder = pluginHome ?? '/tmp'
  const grants = [...(packageDir ? [{ path: packageDir, write: false }] : []), ...(options.paths ?? [])]
  return {
    label,
    nodeArgs,
    cwd: workspace ?? ownFolder,
    env: { ...locale, HOME: ownFolder, DSH_HOME: ownFolder, ...(options.programs && { PATH: options.programs }) },
    mounts: [
      ...(pluginHome ? [atHostPath(pluginHome, true)] : []),
      ...(workspace
        ? workspaceMounts(
            workspace,
            options.workspace!.write,
            home,
            configReader(workspace, process.env),
            options.gitWatch,
          )
        : []),
      ...grants.map((grant) => grantedMount(grant, home, workspace)),
    ],
    limits: { ...sandboxLimits, ...options.limits },
    toolchains: options.programs !== undefined,
  }
}
