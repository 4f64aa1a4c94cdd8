// Invariant: matching errs towards refusal. A list that grants must cover all of what is asked for; a list that
// restricts matches as soon as it touches any of it.
import { permissions } from '../sdk/contracts/permissions.ts'
import { canonicalHost, hostMatches, isPort } from './hosts.ts'
import type { Access, Capability, Principal, PrincipalKind, Rule, RuleText } from './types.ts'

/** Whoever installs this code also picks its name, so the name proves nothing. */
export function isThirdParty(kind: PrincipalKind): boolean {
  return kind === 'plugin' || kind === 'generated' || kind === 'mcp'
}

export function appliesTo(rule: RuleText, principal: Principal): boolean {
  if (rule.for !== undefined && ![rule.for].flat().includes(principal.kind)) return false
  // Beside a digest the name is only a label: renaming a plugin neither gains a grant nor escapes a denial.
  if (rule.digest !== undefined) return rule.digest === principal.digest
  return rule.name === undefined || globMatches(rule.name, principal.name)
}

/** Whether the rule may give this principal anything, and not only take away. */
export function mayGrant(rule: RuleText, principal: Principal): boolean {
  const byNameAlone = rule.name !== undefined && rule.digest === undefined
  return appliesTo(rule, principal) && !(byNameAlone && isThirdParty(principal.kind))
}

/** The rules that give the principal something, a built-in's manifest included. */
export function grantingRules(rules: readonly Rule[], principal: Principal): (Rule & { allow: Access })[] {
  const manifest: Rule[] = principal.kind === 'builtin' ? [{ source: 'its manifest', allow: principal.requests }] : []
  return [...manifest, ...rules].filter(
    (rule): rule is Rule & { allow: Access } => rule.allow !== undefined && mayGrant(rule, principal),
  )
}

/** The capability in the one form that is matched, or undefined when it is malformed. */
export function canonical(capability: Capability): Capability | undefined {
  if ('permission' in capability && !Object.hasOwn(permissions, capability.permission)) return undefined
  switch (capability.kind) {
    case 'permission':
      return capability
    case 'host': {
      const host = canonicalHost(capability.host)
      return host !== undefined && isPort(capability.port) ? { ...capability, host } : undefined
    }
    case 'path': {
      const { path } = capability
      const parts = segments(path)
      const valid = path.startsWith('/') && path.length <= 4096 && !path.includes('\0') && !parts.includes('..')
      return valid ? { ...capability, path: `/${parts.join('/')}` } : undefined
    }
    case 'method':
      return isName(`${capability.service}.${capability.method}`) ? capability : undefined
    default:
      return isName(capability.name) ? capability : undefined
  }
}

// A name with `*` in it would turn into a pattern once approved for always.
function isName(name: string): boolean {
  return name.length > 0 && name.length <= 256 && !name.includes('*')
}

export function grants(access: Access | undefined, capability: Capability): boolean {
  return access !== undefined && matches(access, capability, true)
}

export function restricts(access: Access | undefined, capability: Capability): boolean {
  return access !== undefined && matches(access, capability, false)
}

function matches(access: Access, capability: Capability, granting: boolean): boolean {
  if ('permission' in capability && access.permissions?.includes(capability.permission)) return true
  const listed = (patterns: readonly string[] | undefined, name: string): boolean =>
    patterns?.some((pattern) => globMatches(pattern, name)) ?? false
  switch (capability.kind) {
    case 'permission':
      return false
    case 'method':
      return listed(access.methods, `${capability.service}.${capability.method}`)
    case 'event':
      return listed(access.events, capability.name)
    case 'service':
      return listed(access.services, capability.name)
    case 'tool':
      return listed(access.tools, capability.name) || (access.permissions?.includes('tools:call') ?? false)
    case 'secret':
      return secretsOf(access).some(({ name }) => globMatches(name, capability.name))
    case 'host':
      return hostMatches(access.hosts ?? [], capability.host, capability.port, granting)
    case 'path':
      return pathsOf(access).some(({ path, write }) =>
        granting
          ? contains(path, capability.path) && (write || !capability.write)
          : (contains(path, capability.path) || contains(capability.path, path)) && (!write || capability.write),
      )
  }
}

export function pathsOf(access: Access): { path: string; write: boolean }[] {
  return (access.paths ?? []).map((entry) =>
    typeof entry === 'string' ? { path: entry, write: false } : { path: entry.path, write: entry.write ?? false },
  )
}

export function secretsOf(access: Access): { name: string; hosts: readonly string[] }[] {
  return (access.secrets ?? []).map((entry) =>
    typeof entry === 'string' ? { name: entry, hosts: access.hosts ?? [] } : entry,
  )
}

function segments(path: string): string[] {
  return path.split('/').filter((segment) => segment !== '' && segment !== '.')
}

function contains(folder: string, path: string): boolean {
  const inner = segments(path)
  return folder.startsWith('/') && segments(folder).every((segment, index) => segment === inner[index])
}

/** `*` stands for any text. No regular expression, so no pattern can make it backtrack. */
export function globMatches(pattern: string, text: string): boolean {
  if (!pattern.includes('*')) return pattern === text
  const parts = pattern.split('*')
  const first = parts.shift()!
  const last = parts.pop()!
  if (!text.startsWith(first)) return false
  let position = first.length
  for (const part of parts) {
    const found = text.indexOf(part, position)
    if (found < 0) return false
    position = found + part.length
  }
  return text.length - last.length >= position && text.endsWith(last)
}
