// Where a third party's `fs`, `shell` and `subprocess` work when a session's sandbox will not do: the call is for no
// session, or it names the plugin's package or home, which no session may see. It shows the workspace as a session's
// does, but its connections are the plugin's.
import type { ProcessEvent } from '../../sdk/contracts/subprocess.ts'
import type { Authority } from '../authority.ts'
import { realPath } from '../sandbox/files.ts'
import type { Caller, Scope } from '../services/caller.ts'
import { pluginHome } from './data.ts'

export const ownSandboxes = new WeakMap<Caller, OwnSandbox>()

export const ownSandboxServices: readonly string[] = ['fs', 'shell', 'subprocess']

/** It stands where a session would, so the providers start and stop for it as they do for one. */
export class OwnSandbox implements Scope {
  readonly id = 'plugin'
  readonly authority: Authority
  readonly home: string
  readonly packageDir: string | undefined
  /** The ids of the programs that run here, since `write` and `terminate` name nothing else. */
  readonly #running = new Set<string>()

  constructor(authority: Authority, cordonHome: string, packageDir: string | undefined) {
    this.authority = authority
    this.home = pluginHome(realPath(cordonHome), authority.principal.name)
    this.packageDir = packageDir
    ownSandboxes.set(authority, this)
  }

  /** Whether a call's path, command or program is one that only this sandbox has. */
  isNamedIn([subject, options]: unknown[]): boolean {
    if (typeof subject === 'string' && this.#running.has(subject)) return true
    const text = JSON.stringify([subject, Object(options).cwd])
    return [this.home, this.packageDir].some((folder) => folder && text.includes(JSON.stringify(folder).slice(1, -1)))
  }

  /** Gives the function that forgets the program. */
  follow(event: ProcessEvent): (() => void) | undefined {
    if (event.type !== 'started') return undefined
    this.#running.add(event.id)
    return () => this.#running.delete(event.id)
  }
}
