import { grantsOf, limitsFor } from './grants.ts'
import { appliesTo } from './match.ts'
import type { Policy, Principal } from './types.ts'

/**
 * Whether a running cell must start again under a new policy. It must if it lost anything, since it may still hold
 * what that gave it: a listener, a mount, a connection, a secret. It must too if it gained what a plugin asks for only
 * as it starts. An answer at a prompt is no such gain: the call that asked is still waiting for it.
 */
export function needsRestart(before: Policy, after: Policy, principal: Principal): boolean {
  const kept = new Set(heldBy(after, principal))
  if (heldBy(before, principal).some((held) => !kept.has(held))) return true
  return settledAtStart(before, principal) !== settledAtStart(after, principal)
}

function heldBy(policy: Policy, principal: Principal): string[] {
  const { permissions, paths, hosts, secrets } = grantsOf(policy, principal)
  return [
    ...permissions,
    ...paths.flatMap(({ path, write }) => [`read ${path}`, ...(write ? [`write ${path}`] : [])]),
    ...hosts.map((host) => `host ${host}`),
    ...secrets.map(({ name }) => `secret ${name}`),
  ]
}

function settledAtStart(policy: Policy, principal: Principal): string {
  const rules = policy.rules.filter((rule) => !rule.approved && appliesTo(rule, principal))
  const { permissions, paths } = grantsOf({ ...policy, rules }, principal)
  const named = rules.flatMap(({ allow }) => [allow?.methods ?? [], allow?.events ?? [], allow?.services ?? []].flat())
  return JSON.stringify([permissions, paths, named, limitsFor(policy, principal)])
}
