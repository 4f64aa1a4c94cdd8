import type { Permission } from '../sdk/contracts/permissions.ts'
import type { Limits } from '../sdk/limits.ts'

export const principalKinds = ['builtin', 'plugin', 'generated', 'mcp', 'command', 'model'] as const
export type PrincipalKind = (typeof principalKinds)[number]

export const guarantees = ['files', 'network', 'processes', 'environment', 'git', 'limits'] as const
export type Guarantee = (typeof guarantees)[number]

export const shippedPolicies = ['default', 'read-only', 'strict', 'ci'] as const
export type ShippedPolicy = (typeof shippedPolicies)[number]

export interface Principal {
  kind: PrincipalKind
  name: string
  /** A hash of the code (for an MCP server, of its command or URL). Grants to a third party bind to this. */
  digest?: string
  /** It came by `cordon plugin add`, so a command can grant it more. This decides nothing. */
  isInstalled?: boolean
  /** What its manifest asks for. Only a built-in gets this without a grant. */
  requests?: Access
}

export type Capability =
  | { kind: 'permission'; permission: Permission }
  | { kind: 'method'; service: string; method: string; permission: Permission }
  | { kind: 'event'; name: string; permission: Permission }
  | { kind: 'service'; name: string }
  | { kind: 'host'; host: string; port: number }
  /** The path is absolute, with links resolved, and stands for everything under it. */
  | { kind: 'path'; path: string; write: boolean }
  | { kind: 'secret'; name: string }
  | { kind: 'tool'; name: string }

export type Effect = 'allow' | 'ask' | 'deny'

export interface Decision {
  effect: Effect
  /** Where the deciding rule is written. */
  rule: string
  /** The one step that would allow it; empty when it is allowed. */
  remedy: string
  /** An administrator's ceiling decided, so nothing that the user stores changes the answer. */
  byCeiling?: boolean
}

/** A list of capabilities: an `allow`, `ask` or `deny` block, or a manifest's requests. */
export interface Access {
  permissions?: readonly Permission[]
  /** `service.method`. Here and in events, services, tools and secrets' names, `*` stands for any text. */
  methods?: readonly string[]
  events?: readonly string[]
  services?: readonly string[]
  tools?: readonly string[]
  hosts?: readonly string[]
  /** A bare path means reading it. */
  paths?: readonly (string | { path: string; write?: boolean })[]
  /** A bare name is bound to the `hosts` of the same block. */
  secrets?: readonly (string | { name: string; hosts: readonly string[] })[]
  /** The hosts of this block stay reachable for a third party that can also read the user's data. */
  readWithNetwork?: boolean
}

export interface RuleText {
  /** Everyone, when left out. */
  for?: PrincipalKind | readonly PrincipalKind[]
  name?: string
  digest?: string
  allow?: Access
  ask?: Access
  deny?: Access
  limits?: Partial<Limits>
}

/** One policy file, as written. */
export interface PolicyText {
  version?: 1
  extends?: ShippedPolicy
  unlisted?: 'ask' | 'deny'
  require?: readonly Guarantee[]
  limits?: Partial<Limits>
  rules?: readonly RuleText[]
}

export interface Rule extends RuleText {
  /** Such as "rule 2 of /home/me/.cordon/policy.yml". */
  source: string
  /** The user answered "always" at a prompt, which settles an `ask` rule. */
  approved?: boolean
  /** How to lift this rule, when it is not in a file that the user can edit. */
  remedy?: string
}

/** It grants nothing: its `allow` lists and its limits are the most that anything else may grant. */
export interface Ceiling {
  source: string
  rules: readonly Rule[]
  limits: Partial<Limits>
}

/** Every layer, merged. Plain data. */
export interface Policy {
  name: string
  /** The file that a remedy tells the user to edit. */
  file: string
  /** What happens to a host, path or secret that no rule covers. */
  unlisted: 'ask' | 'deny'
  require: readonly Guarantee[]
  limits: Partial<Limits>
  rules: readonly Rule[]
  ceilings: readonly Ceiling[]
}
