// A sandbox shows the workspace whole or not at all. A rule against a path that overlaps it must not pass for enforced.
import { aCommand, decide, isThirdParty, pathsOf, principalKinds } from '../../policies/index.ts'
import type { Policy, Rule } from '../../policies/index.ts'
import { UserError } from '../errors.ts'
import { isWithin } from '../sandbox/files.ts'
import { oneLine } from '../terminal-text.ts'
import { protectionSource } from './load.ts'

/** Plugins can do without the workspace, so they lose it. A session cannot, so its run is refused. */
export function holdingInWorkspace<P extends Policy>(policy: P, workspace: string): P {
  const commandsWrite = decide(policy, aCommand, { kind: 'permission', permission: 'workspace:write' }).effect
  const derived: Rule[] = []
  for (const rule of [...policy.rules, ...policy.ceilings.flatMap(({ rules }) => rules)]) {
    // Mounts protect these files.
    if (rule.source === protectionSource) continue
    const kinds = [rule.for ?? principalKinds].flat()
    for (const { path, write } of [rule.deny, rule.ask].flatMap((access) => pathsOf(access ?? {}))) {
      if (!isWithin(path, workspace) && !isWithin(workspace, path)) continue
      if (kinds.some((kind) => !isThirdParty(kind)) && (!write || commandsWrite === 'allow')) {
        const remedy = write ? 'Use --policy read-only' : 'Keep the path and the workspace apart'
        throw new UserError(
          oneLine(
            `${rule.source} restricts ${path}, which overlaps the workspace ${workspace}, and a sandbox shows the ` +
              `workspace whole. ${remedy}, or take the path out of the rule.`,
          ),
        )
      }
      derived.push({
        for: kinds.filter(isThirdParty),
        name: rule.name,
        digest: rule.digest,
        deny: { permissions: write ? ['workspace:write'] : ['workspace:read', 'workspace:write', 'shell'] },
        source: rule.source,
        remedy: `take ${path}, which overlaps the workspace, out of ${rule.source}`,
      })
    }
  }
  return { ...policy, rules: [...policy.rules, ...derived] }
}
