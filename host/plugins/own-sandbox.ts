// Where a third party's `fs`, `shell` and `subprocess` work when a call is for no session. It shows the workspace as a
// session's sandbox does, but its home, paths and connections are the plugin's. What a call says never leads here, or a
// model could get in by naming a path.
import type { Authority } from '../authority.ts'
import { entriesOf, realPath } from '../sandbox/files.ts'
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

  constructor(authority: Authority, cordonHome: string, packageDir: string | undefined) {
    this.authority = authority
    this.home = pluginHome(realPath(cordonHome), authority.principal.name)
    this.packageDir = packageDir
    ownSandboxes.set(authority, this)
  }
}

/** What a session may be shown of a whole package. One that was copied from a folder may hold its author's `.env`. */
export function publicPartsOf(packageDir: string): string[] {
  return entriesOf(packageDir).flatMap(({ name }) => (name.startsWith('.') ? [] : `${packageDir}/${name}`))
}
