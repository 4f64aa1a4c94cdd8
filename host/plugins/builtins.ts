// The plugins that ship with Cordon, as the build lists them.
import { readFileSync } from 'node:fs'
import type { Description } from '../../isolates/wire/control.ts'
import type { Permission } from '../../sdk/contracts/permissions.ts'
import { distPath } from '../paths.ts'

/** A built-in's plugin.yml. */
export interface Manifest {
  cell: 'isolate' | 'worker'
  /** `sandbox` is the session's and `mcp` an MCP server's; the default is the runner of the built-ins. */
  place?: 'builtins' | 'sandbox' | 'mcp'
  /** Each session gets a cell of its own. A provider's starts when the session first needs it. */
  perSession?: boolean
  /** A session's provider waits for its first call, instead of starting with the first model request. */
  onDemand?: boolean
  provides?: string[]
  permissions?: Permission[]
  /** Its `fetch` may reach these, and take its secrets there. */
  hosts?: string[]
  secrets?: string[]
  /** The variables that a worker is given. */
  environment?: string[]
  /** The keys of its config, where it has no `Config` schema. An `apply` that takes no config has none. */
  configKeys?: string[]
  /** DSH's names for it. */
  aliases?: string[]
}

export interface Builtin extends Manifest {
  name: string
  digest: string
  description: Description
  /** The keys of its config, in the form of a schema. */
  Config?: object
}

export const builtinPrefix = 'cordon:'

let known: Builtin[] | undefined

export function builtins(): Builtin[] {
  return (known ??= JSON.parse(readFileSync(distPath('plugins', 'index.json'), 'utf8')) as Builtin[])
}

export function findBuiltin(specifier: string): Builtin | undefined {
  return builtins().find(({ name, aliases }) => specifier === builtinPrefix + name || aliases?.includes(specifier))
}
