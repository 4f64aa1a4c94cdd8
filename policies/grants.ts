import { permissions, type Permission } from '../sdk/contracts/permissions.ts'
import { decide } from './decide.ts'
import { canonicalHost, expandHostGroups, hostMatches, parseHostPattern } from './hosts.ts'
import { defaultLimits, type LimitName, type Limits } from '../sdk/limits.ts'
import { appliesTo, globMatches, grantingRules, mayGrant, pathsOf, secretsOf } from './match.ts'
import type { Capability, Policy, Principal } from './types.ts'

/** What a principal holds without asking: enough to choose its runner and build its sandbox. */
export interface Grants {
  permissions: Permission[]
  paths: { path: string; write: boolean }[]
  /** Patterns. Each connection is still decided, since a denial may cover part of one. */
  hosts: string[]
  secrets: { name: string; hosts: string[] }[]
  /** No rule grants it more than every plugin holds, so it may share a runner with strangers. */
  defaultOnly: boolean
}

export function grantsOf(policy: Policy, principal: Principal): Grants {
  const allowed = (capability: Capability): boolean => decide(policy, principal, capability).effect === 'allow'
  const blocks = grantingRules(policy.rules, principal).map((rule) => rule.allow)

  const held = (Object.keys(permissions) as Permission[]).filter((permission) =>
    allowed({ kind: 'permission', permission }),
  )
  const paths = [...new Set(blocks.flatMap(pathsOf).map(({ path }) => path))]
    .filter((path) => allowed({ kind: 'path', path, write: false }))
    .map((path) => ({ path, write: allowed({ kind: 'path', path, write: true }) }))
  const hosts = [...new Set(expandHostGroups(blocks.flatMap((block) => block.hosts ?? [])))].filter((text) => {
    const pattern = parseHostPattern(text)
    if (!pattern) return false
    const host = pattern.wildcard ? `any.${pattern.host || 'example'}` : pattern.host
    return allowed({ kind: 'host', host, port: pattern.port ?? 443 })
  })
  const secrets = [...Map.groupBy(blocks.flatMap(secretsOf), ({ name }) => name)]
    .filter(([name]) => allowed({ kind: 'secret', name }))
    .map(([name, entries]) => ({ name, hosts: [...new Set(expandHostGroups(entries.flatMap((e) => e.hosts)))] }))

  const defaultOnly =
    held.every((permission) => permissions[permission].level === 'automatic') &&
    blocks.every(({ permissions: _, readWithNetwork: __, ...lists }) => Object.values(lists).every((l) => !l?.length))
  return { permissions: held, paths, hosts, secrets, defaultOnly }
}

/** Whether the principal holds the secret, bound to this host. Reaching the host is a separate decision. */
export function maySendSecret(policy: Policy, principal: Principal, name: string, host: string, port: number): boolean {
  const target = canonicalHost(host)
  if (target === undefined || decide(policy, principal, { kind: 'secret', name }).effect !== 'allow') return false
  return grantingRules(policy.rules, principal)
    .flatMap((rule) => secretsOf(rule.allow))
    .some((secret) => globMatches(secret.name, name) && hostMatches(secret.hosts, target, port, true))
}

export function limitsFor(policy: Policy, principal: Principal): Limits {
  const limits = { ...defaultLimits, ...policy.limits }
  const lower = (caps: Partial<Limits> = {}): void => {
    for (const [name, cap] of Object.entries(caps) as [LimitName, number][]) limits[name] = Math.min(limits[name], cap)
  }
  for (const rule of policy.rules) {
    if (mayGrant(rule, principal)) Object.assign(limits, rule.limits)
    else if (appliesTo(rule, principal)) lower(rule.limits)
  }
  for (const ceiling of policy.ceilings) {
    lower(ceiling.limits)
    for (const rule of ceiling.rules) if (appliesTo(rule, principal)) lower(rule.limits)
  }
  return limits
}
