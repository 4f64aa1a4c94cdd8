// Invariant: a generated plugin holds what the policy gives to generated code and what the user approved with its code
// on show, and never more than its session does. Neither a rule nor an answer takes it past that.
import { hash } from 'node:crypto'
import { decide, theModel, type Policy, type Principal, type Rule } from '../../policies/index.ts'
import type { Definition } from '../../sdk/contracts/experiments.ts'
import { permissions, type Permission } from '../../sdk/contracts/permissions.ts'
import { Authority, type Occasion } from '../authority.ts'
import type { Core } from '../core.ts'
import { listeningMentioned, permissionsMentioned, servicesMentioned } from '../plugins/mentions.ts'

const inTheSandbox: readonly Permission[] = ['workspace:read', 'workspace:write', 'shell']

/** These affect only its own session, and pass no guard. It may hold the automatic ones too, and no other. */
export const withinSession: readonly Permission[] = [
  ...inTheSandbox,
  'prompt:add',
  'prompt:complete',
  'conversation:read',
  'tools:guard',
  'tools:call',
  'user:ask',
  'llm:stream',
  'services:own',
  'panels:own',
  'agents:drive',
]

/** This rule is in no policy file, and no rule there outweighs it. */
export const sessionBound = {
  source: 'generated code holds at most what its session does',
  remedy: 'have the user install it with "cordon plugin add" and grant it there',
}

const allPermissions = Object.keys(permissions) as Permission[]

export const isPermission = (name: string): name is Permission => Object.hasOwn(permissions, name)

export function isObtainable(permission: Permission): boolean {
  return withinSession.includes(permission) || permissions[permission].level === 'automatic'
}

/** Gives the plugin's authority, once the user has approved whatever the policy leaves open. */
export async function authorityFor(core: Core, definition: Definition, occasion: Occasion): Promise<Authority> {
  const { pluginId, code } = definition
  // The session is part of the name, so that its storage is not another session's.
  const name = `${occasion.sessionId!.slice(0, 8)}/${pluginId}`
  const principal: Principal = { kind: 'generated', name, digest: `sha256:${hash('sha256', code)}` }
  const holding = (approved: Permission[], note?: string): Authority => {
    const policies = new WeakMap<Policy, Policy>()
    return new Authority(
      {
        audit: core.audit,
        approvals: {
          request: (request) => core.approvals.request({ ...request, code, note, reason: definition.purpose }),
        },
        get policy() {
          if (!policies.has(core.policy)) policies.set(core.policy, bounded(core.policy, approved))
          return policies.get(core.policy)!
        },
      },
      principal,
    )
  }

  const bare = holding([])
  const effectOf = (permission: Permission): string => bare.decide({ kind: 'permission', permission }).effect
  const declared = definition.permissions.filter(isPermission)
  // What it only seems to need is refused if and when it is used.
  const refused = declared.find((permission) => effectOf(permission) === 'deny')
  if (refused) bare.demand({ kind: 'permission', permission: refused }, occasion.sessionId)
  const open = permissionsWanted(definition).filter((each) => effectOf(each) === 'ask')
  const asking = holding(
    [],
    `In all it asks to: ${open.map((each) => `${permissions[each].words} [${each}]`).join('; ')}.`,
  )
  for (const permission of open) await asking.obtain({ kind: 'permission', permission }, occasion)
  return holding(open)
}

function bounded(policy: Policy, approved: Permission[]): Policy {
  const sessionLacks = (permission: Permission): boolean =>
    inTheSandbox.includes(permission) && decide(policy, theModel, { kind: 'permission', permission }).effect !== 'allow'
  const rules: Rule[] = [
    {
      ...sessionBound,
      deny: { permissions: allPermissions.filter((each) => !isObtainable(each) || sessionLacks(each)) },
    },
    { source: 'your approval', approved: true, allow: { permissions: approved } },
  ]
  return { ...policy, rules: [...policy.rules, ...rules] }
}

/** A plugin registers things synchronously, and cannot wait for an answer then. This only decides what is asked ahead. */
export function permissionsWanted({ code, permissions: declared }: Definition): Permission[] {
  const ofServices = servicesMentioned(code).flatMap((service) => {
    const { named, called, all } = permissionsMentioned(service, code)
    return [named, called, all.length === 1 ? all : []].find(({ length }) => length > 0) ?? []
  })
  const provides: Permission[] = code.includes('.provide(') ? ['services:own'] : []
  return [...new Set([...declared.filter(isPermission), ...ofServices, ...listeningMentioned(code), ...provides])]
}
