// Evaluates the `!!js` values of a configuration file, in a cell that holds nothing but their snapshot.
import type { Bridge } from '../globals/bridge.ts'

export interface Snapshot {
  env: Record<string, string | undefined>
  cwd: string
  platform: string
  home: string
  /** One for each expression: the folder of the file that holds it. */
  baseUrls: string[]
}

/** Patches use these to name a folder beside themselves. */
function getBuiltinModule(id: string): unknown {
  const name = id.replace(/^node:/, '')
  if (name !== 'path' && name !== 'url') throw new Error(`${id} is not supported here; node:path and node:url are`)
  return (globalThis as unknown as { __cordonGlobals: Bridge }).__cordonGlobals.load(name).default
}

export function evaluateExpressions(sources: string[], snapshot: unknown): { value: unknown }[] {
  const { env, cwd, platform, home, baseUrls } = snapshot as Snapshot
  // Rows use `execPath` to start a script, and every sandbox has Node on its PATH.
  const process = { env, platform, execPath: 'node', cwd: () => cwd, getBuiltinModule }
  const dshHomePath = (...segments: string[]): string => [home, ...segments].join('/')
  return sources.map((source, index) => {
    const baseUrl = baseUrls[index]
    const scope = { process, dshHomePath, baseUrl, ctx: { dshHomePath, baseUrl } }
    const value: unknown = new Function(...Object.keys(scope), `return (${source}\n)`)(...Object.values(scope))
    // Copied as JSON, these would silently become `{}` or nothing.
    const kind = value instanceof Promise ? 'promise' : typeof value
    if (kind === 'promise' || kind === 'function') throw new TypeError(`It gives a ${kind}; write one that gives data`)
    return { value }
  })
}
