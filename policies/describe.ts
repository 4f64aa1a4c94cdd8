import { permissions } from '../sdk/contracts/permissions.ts'
import { formatHost } from './hosts.ts'
import { isThirdParty } from './match.ts'
import type { Access, Capability, Decision, Policy, Principal, RuleText } from './types.ts'

/** One line: who asked, for what, the rule, and the step that would allow it. */
export function describeDenial(principal: Principal, capability: Capability, decision: Decision): string {
  const verdict = decision.effect === 'ask' ? 'needs approval to' : 'may not'
  const what = `${describePrincipal(principal)} ${verdict} ${describeCapability(capability)}`
  return `${what} (${decision.rule}).${decision.remedy ? ` To allow it, ${decision.remedy}` : ''}`
}

export function describePrincipal({ kind, name }: Principal): string {
  if (kind === 'model') return 'the model'
  if (kind === 'command') return name === 'command' ? 'a command' : `command ${quote(name)}`
  const noun = { builtin: 'built-in', plugin: 'plugin', generated: 'generated code', mcp: 'MCP server' }[kind]
  return `${noun} ${quote(name)}`
}

/** Completes "It may ...". */
export function describeCapability(capability: Capability): string {
  switch (capability.kind) {
    case 'permission':
      return `${permissions[capability.permission]?.words ?? 'use'} [${bare(capability.permission)}]`
    case 'method':
      return `call ${bare(`${capability.service}.${capability.method}`)} [${bare(capability.permission)}]`
    case 'event':
      return `use the event ${bare(capability.name)} [${bare(capability.permission)}]`
    case 'host':
      return `connect to ${bare(formatHost(capability.host, capability.port))}`
    case 'path':
      return `${capability.write ? 'write' : 'read'} ${bare(capability.path)}`
    default:
      return `use the ${capability.kind} ${bare(capability.name)}`
  }
}

/** The narrowest rule that allows the capability. Without a digest, it covers every third party of that kind. */
export function ruleAllowing(principal: Principal, capability: Capability, readWithNetwork = false): RuleText {
  const { kind, name, digest } = principal
  const who = isThirdParty(kind) ? digest !== undefined && { name, digest } : kind === 'builtin' && { name }
  return { for: kind, ...who, allow: { ...accessTo(capability), ...(readWithNetwork && { readWithNetwork }) } }
}

function accessTo(capability: Capability): Access {
  switch (capability.kind) {
    case 'permission':
    case 'method':
    case 'event':
      return { permissions: [capability.permission] }
    case 'host':
      return { hosts: [formatHost(capability.host, capability.port)] }
    case 'path':
      return { paths: [capability.write ? { path: capability.path, write: true } : capability.path] }
    default:
      return { [`${capability.kind}s`]: [capability.name] }
  }
}

/** As `cordon plugin grant` takes it. */
export function grantWord(capability: Capability): string {
  if ('permission' in capability) return capability.permission
  if (capability.kind === 'path') return `${capability.write ? 'write' : 'read'}:${capability.path}`
  if (capability.kind === 'host') return `host:${formatHost(capability.host, capability.port).replace(/:443$/, '')}`
  return `${capability.kind}:${capability.name}`
}

export function grantRemedy(policy: Policy, principal: Principal, capability: Capability, reads: boolean): string {
  if (capability.kind === 'host' && (principal.kind === 'command' || principal.kind === 'model')) {
    return `run with --allow-host ${formatHost(capability.host, capability.port)}`
  }
  if (principal.isInstalled) return `run: cordon plugin grant ${bare(principal.name)} ${bare(grantWord(capability))}`
  return `add this to the rules in ${policy.file}: ${inlineYaml(ruleAllowing(principal, capability, reads))}`
}

/** YAML on one line, ready to paste. */
export function inlineYaml(value: unknown): string {
  if (typeof value === 'string') return quote(value, Infinity)
  if (Array.isArray(value)) return `[${value.map(inlineYaml).join(', ')}]`
  if (typeof value !== 'object' || value === null) return String(value)
  const entries = Object.entries(value).filter(([, item]) => item !== undefined)
  return `{ ${entries.map(([key, item]) => `${key}: ${inlineYaml(item)}`).join(', ')} }`
}

/** Names come from plugins and models: nothing in one may end the line, move the cursor or hide. */
function quote(text: string, maxLength = 4096): string {
  const escape = (found: string): string =>
    found.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
  return JSON.stringify(text.slice(0, maxLength)).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, escape)
}

function bare(text: string): string {
  return /^[\w.:/@[\]-]{1,4096}$/.test(text) ? text : quote(text)
}
