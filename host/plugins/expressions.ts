// `!!js` is code from a file, so it runs as a plugin would: in a cell, in an empty sandbox, on a snapshot of data.
import { dirname } from 'node:path'
import { pathToFileURL } from 'node:url'
import type { Snapshot } from '../../isolates/guest/expressions.ts'
import { Authority } from '../authority.ts'
import type { Runners } from '../cells/runners.ts'
import type { Core } from '../core.ts'
import { lockedEntry } from '../install/lockfile.ts'
import type { Expression } from '../loader/index.ts'
import { pluginHome } from './data.ts'
import { secretVariables } from './secrets.ts'

/** What the package's worker would find. */
function environmentOf(core: Core, name: string): Record<string, string> {
  const { digest } = lockedEntry(core.home, name)
  const home = pluginHome(core.home, name)
  const secrets = secretVariables(core, new Authority(core, { kind: 'plugin', name, digest, isInstalled: true }))
  return { ...secrets, HOME: home, DSH_HOME: home }
}

/** The expressions have one author. The user sees the whole environment, and a package only its own. */
export async function evaluateExpressions(core: Core, runners: Runners, expressions: Expression[]): Promise<unknown[]> {
  const { owner } = expressions[0]!.layer
  const authority = new Authority(core, { kind: 'generated', name: `!!js of ${owner ?? 'your configuration'}` })
  const snapshot: Snapshot = {
    env: owner === undefined ? { ...core.env } : environmentOf(core, owner),
    cwd: core.workspace,
    platform: process.platform,
    home: owner === undefined ? core.home : pluginHome(core.home, owner),
    baseUrls: expressions.map(({ layer }) => pathToFileURL(`${dirname(layer.file)}/`).href),
  }
  const cell = runners.private({ authority }).startCell({ kind: 'isolate', code: '' }, { core, authority })
  try {
    const results = await cell.control.evaluate(
      expressions.map(({ source }) => source),
      snapshot,
    )
    return results.map(({ value }) => value)
  } finally {
    cell.kill('its work is done')
  }
}
