// `!!js` is code from a file, so it runs as a plugin would: in a cell, in an empty sandbox, on a snapshot of data.
import { dirname } from 'node:path'
import { pathToFileURL } from 'node:url'
import type { Snapshot } from '../../isolates/guest/expressions.ts'
import { Authority } from '../authority.ts'
import type { Runners } from '../cells/runners.ts'
import type { Core } from '../core.ts'
import type { Expression } from '../loader/index.ts'
import { pluginHome } from './data.ts'

/** The expressions have one author. The user sees the whole environment, and a package's bundle none of it. */
export async function evaluateExpressions(core: Core, runners: Runners, expressions: Expression[]): Promise<unknown[]> {
  const { owner } = expressions[0]!.layer
  const authority = new Authority(core, { kind: 'generated', name: `!!js of ${owner ?? 'your configuration'}` })
  const snapshot: Snapshot = {
    env: owner === undefined ? { ...core.env } : {},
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
