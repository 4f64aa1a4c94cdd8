// `!!js` is code from a file, so it runs as a plugin would: in a cell, in an empty sandbox, on a snapshot of data.
import { dirname } from 'node:path'
import { pathToFileURL } from 'node:url'
import type { Snapshot } from '../../isolates/guest/expressions.ts'
import { grantsOf, type Policy, type Principal } from '../../policies/index.ts'
import { Authority } from '../authority.ts'
import type { Runners } from '../cells/runners.ts'
import type { Core } from '../core.ts'
import { lockedEntry, readLock, type LockEntry } from '../install/lockfile.ts'
import type { Expression } from '../loader/index.ts'
import { pluginHome } from './data.ts'
import { secretVariables } from './secrets.ts'

function principalOf({ name, digest }: LockEntry): Principal {
  return { kind: 'plugin', name, digest, isInstalled: true }
}

/** Tells of each installed package that has gained or lost a secret, since its expressions see those. */
export function followSecrets(core: Core, onChange: (owner: string, hasLost: boolean) => void): void {
  const secretsOf = (policy: Policy, entry: LockEntry): Set<string> =>
    new Set(grantsOf(policy, principalOf(entry)).secrets.map(({ name }) => name))
  let before = core.policy
  core.livePolicy.onChange.add(() => {
    try {
      for (const entry of readLock(core.home)) {
        const [had, has] = [secretsOf(before, entry), secretsOf(core.policy, entry)]
        if (had.symmetricDifference(has).size > 0) onChange(entry.name, !had.isSubsetOf(has))
      }
      before = core.policy
    } catch (error) {
      core.notify((error as Error).message)
    }
  })
}

/** What the package's worker would find. */
function environmentOf(core: Core, name: string): Record<string, string> {
  const home = pluginHome(core.home, name)
  const secrets = secretVariables(core, new Authority(core, principalOf(lockedEntry(core.home, name))))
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
