// Invariant: the order of rules never changes an effect. Deny beats ask beats allow, whichever layer a rule came from,
// and a ceiling only ever lowers the answer. The one thing that settles an `ask` rule is the user's own "always".
import { permissions, type Permission } from '../sdk/contracts/permissions.ts'
import { grantRemedy } from './describe.ts'
import { appliesTo, canonical, grantingRules, grants, isThirdParty, pathsOf, restricts } from './match.ts'
import type { Access, Capability, Ceiling, Decision, Policy, Principal, Rule } from './types.ts'

export function decide(policy: Policy, principal: Principal, asked: Capability): Decision {
  const capability = canonical(asked)
  if (!capability) return deny('the request is malformed', `ask for a valid ${asked.kind}`)
  const denial = forbids(policy, principal, capability)
  if (denial) return denial

  let decision = decideByRules(policy, principal, capability)
  if (principal.kind === 'generated' && ['host', 'path', 'tool'].includes(capability.kind)) {
    // Generated code holds at most what its session does.
    const session = decide(policy, capability.kind === 'tool' ? theModel : aCommand, capability)
    if (decision.effect !== 'deny' && session.effect !== 'allow') decision = session
  }
  if (decision.effect === 'deny') return decision
  for (const ceiling of policy.ceilings) {
    const rule = restriction(ceiling.rules, 'ask', principal, capability)
    if (rule) return { ...ceilingDenial(rule.source, ceiling), effect: 'ask' }
  }
  return decision
}

/** The principals of a session's own work. */
export const theModel: Principal = { kind: 'model', name: 'model' }
export const aCommand: Principal = { kind: 'command', name: 'command' }

/** The denial that no grant or approval can lift, if there is one. The capability is canonical. */
export function forbids(policy: Policy, principal: Principal, capability: Capability): Decision | undefined {
  if (capability.kind === 'secret' && ['command', 'model', 'generated'].includes(principal.kind)) {
    return deny('secrets never reach commands, the model or generated code', 'grant it to a plugin or an MCP server')
  }
  const combines = capability.kind === 'host' && readGrantOf(policy, principal) !== undefined
  const denying = (rules: readonly Rule[]): Rule | undefined =>
    restriction(rules, 'deny', principal, capability) ??
    rules.find((rule) => combines && rule.deny?.readWithNetwork && appliesTo(rule, principal))

  for (const ceiling of policy.ceilings) {
    const rule = denying(ceiling.rules)
    if (rule) return ceilingDenial(rule.source, ceiling)
    if (exceeds(ceiling, principal, capability)) return ceilingDenial(`not listed in ${ceiling.source}`, ceiling)
  }
  const rule = denying(policy.rules)
  if (rule) return deny(rule.source, rule.remedy ?? `remove it from ${rule.source}, since a denial beats every grant`)
  return principal.kind === 'generated' ? forbids(policy, theModel, capability) : undefined
}

function decideByRules(policy: Policy, principal: Principal, capability: Capability): Decision {
  const read = capability.kind === 'host' ? readGrantOf(policy, principal) : undefined
  const covering = grantingRules(policy.rules, principal).filter((rule) => grants(rule.allow, capability))
  const granted = covering.filter((rule) => read === undefined || rule.allow.readWithNetwork)

  const asking = restriction(policy.rules, 'ask', principal, capability)
  const grant = asking ? granted.find((rule) => rule.approved) : granted[0]
  if (grant) return { effect: 'allow', rule: grant.source, remedy: '' }
  if (asking) return { effect: 'ask', rule: asking.source, remedy: asking.remedy ?? `remove it from ${asking.source}` }
  if (isAutomatic(capability)) return { effect: 'allow', rule: 'every plugin holds this', remedy: '' }
  return {
    effect: policy.unlisted === 'ask' && mayAskFor(principal, capability) ? 'ask' : 'deny',
    rule:
      covering.length > 0
        ? `it holds ${read}, and reading together with network must be granted by name`
        : `no rule of policy ${policy.name} grants it`,
    remedy: grantRemedy(policy, principal, capability, read !== undefined),
  }
}

function restriction(
  rules: readonly Rule[],
  effect: 'ask' | 'deny',
  principal: Principal,
  capability: Capability,
): Rule | undefined {
  return rules.find((rule) => appliesTo(rule, principal) && restricts(rule[effect], capability))
}

function isAutomatic(capability: Capability): boolean {
  return 'permission' in capability && permissions[capability.permission].level === 'automatic'
}

/** A plugin's permissions are settled when it is installed; generated code has no such moment. */
function mayAskFor(principal: Principal, capability: Capability): boolean {
  if (principal.kind === 'builtin') return false
  return principal.kind === 'generated' || ['host', 'path', 'secret'].includes(capability.kind)
}

const listsOf: Record<Capability['kind'], readonly (keyof Access)[]> = {
  permission: ['permissions'],
  method: ['permissions', 'methods'],
  event: ['permissions', 'events'],
  service: ['services'],
  host: ['hosts'],
  path: ['paths'],
  secret: ['secrets'],
  tool: ['tools'],
}

/** A ceiling bounds only the kinds of capability for which it has an `allow` list. */
function exceeds(ceiling: Ceiling, principal: Principal, capability: Capability): boolean {
  if (isAutomatic(capability)) return false
  const bounds = grantingRules(ceiling.rules, { ...principal, requests: undefined }).filter((rule) =>
    listsOf[capability.kind].some((list) => rule.allow[list] !== undefined),
  )
  return bounds.length > 0 && !bounds.some((rule) => grants(rule.allow, capability))
}

const blindPermissions: readonly Permission[] = [
  'prompt:add',
  'prompt:complete',
  'llm:stream',
  'llm:provide',
  'web:provide',
  'routes:own',
  'services:own',
]

/** Whether holding this shows the user's data. A permission counts unless it is known not to. */
export function isRead(capability: Capability): boolean {
  if (capability.kind === 'path' || capability.kind === 'tool') return true
  return 'permission' in capability && !isAutomatic(capability) && !blindPermissions.includes(capability.permission)
}

/** One grant by which a third party can read the user's data, in words, if it holds any. */
export function readGrantOf(policy: Policy, principal: Principal): string | undefined {
  if (!isThirdParty(principal.kind)) return undefined
  const held = (capability: Capability): boolean => isRead(capability) && !forbids(policy, principal, capability)
  for (const { allow } of grantingRules(policy.rules, principal)) {
    const found =
      allow.permissions?.find((permission) => held({ kind: 'permission', permission })) ??
      // A denial may cover only part of a path, and a pattern does not say which permission it stands for: all count.
      pathsOf(allow)[0]?.path ??
      allow.methods?.[0] ??
      allow.events?.[0] ??
      (allow.tools?.length ? 'tools' : undefined)
    if (found !== undefined) return found
  }
  return undefined
}

function deny(rule: string, remedy: string): Decision {
  return { effect: 'deny', rule, remedy }
}

function ceilingDenial(rule: string, ceiling: Ceiling): Decision {
  return { ...deny(rule, `ask your administrator to change ${ceiling.source}`), byCeiling: true }
}
