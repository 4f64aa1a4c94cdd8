import { grants } from './match.ts'
import type { Capability, RuleText } from './types.ts'

/** Each way to deny a tool call. A rule may grant one by name, without the permission. */
export const guarding: readonly Capability[] = [
  { kind: 'method', service: 'tools', method: 'guard', permission: 'tools:guard' },
  { kind: 'method', service: 'tools', method: 'restrict', permission: 'tools:guard' },
  { kind: 'event', name: 'tools/pre-execute', permission: 'tools:guard' },
]

export function grantsGuard({ allow }: RuleText): boolean {
  return guarding.some((capability) => grants(allow, capability))
}
