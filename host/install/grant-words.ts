// A grant as one word that a user can type: `shell`, `host:api.example.com`, `read:/data`, `secret:KEY@api.example.com`.
import { homedir } from 'node:os'
import { resolve } from 'node:path'
import { parseHostPattern, pathsOf, secretsOf, type Access, type Capability } from '../../policies/index.ts'
import { permissions, type Permission } from '../../sdk/contracts/permissions.ts'
import { UserError } from '../errors.ts'
import { hostProblem, realPath } from '../policy/policy-file.ts'
import { oneLine } from '../terminal-text.ts'
import { suggest } from '../text/nearest.ts'

const prefixes = ['host', 'read', 'write', 'secret', 'service', 'tool', 'row'] as const
export type GrantKind = (typeof prefixes)[number] | 'permission'

export function splitGrant(grant: string): [kind: GrantKind, value: string] {
  const kind = prefixes.find((prefix) => grant.startsWith(`${prefix}:`))
  return kind && !Object.hasOwn(permissions, grant) ? [kind, grant.slice(kind.length + 1)] : ['permission', grant]
}

/** Checks what was typed, and gives its one spelling. */
export function parseGrant(text: string, { cwd, env }: { cwd: string; env: NodeJS.ProcessEnv }): string {
  const [kind, value] = splitGrant(text)
  const fail = (problem: string): UserError => new UserError(oneLine(`"${text}" is not a grant. ${problem}`))
  if (kind === 'permission') {
    if (Object.hasOwn(permissions, text)) return text
    const others = 'host:NAME[:PORT], read:PATH, write:PATH, secret:NAME[@HOST], service:NAME, tool:NAME, row:ID'
    throw fail(`${suggest(text, Object.keys(permissions))} Or write one of ${others}.`)
  }
  if (value === '' || value !== oneLine(value, 500)) throw fail(`Write a name after "${kind}:".`)
  if (kind === 'read' || kind === 'write') {
    return `${kind}:${realPath(resolve(cwd, value.replace(/^~(?=\/|$)/, env.HOME ?? homedir())))}`
  }
  const [name = '', bound] = value.split(/@(.*)/)
  if (kind === 'secret' && !/^[A-Za-z_*][\w*]*$/.test(name)) throw fail('A secret is named like a variable.')
  const host = kind === 'host' ? value : kind === 'secret' ? bound : undefined
  const problem = host !== undefined && hostProblem(host)
  if (problem) throw fail(problem)
  return kind === 'host' ? text.toLowerCase() : text
}

/** Leave to edit a row is no rule of a policy, and is stored beside them. */
export function accessOf(grant: string): Access {
  const [kind, value] = splitGrant(grant)
  const [name = '', bound] = value.split('@')
  if (kind === 'row') return {}
  if (kind === 'secret') return { secrets: [bound ? { name, hosts: [bound] } : name] }
  if (kind === 'read' || kind === 'write') return { paths: [kind === 'write' ? { path: value, write: true } : value] }
  return { [`${kind}s`]: [value] }
}

export function grantsIn(access: Access): string[] {
  const prefixed = (kind: string, values: readonly string[] = []): string[] => values.map((value) => `${kind}:${value}`)
  return [
    ...(access.permissions ?? []),
    ...prefixed('host', access.hosts),
    ...pathsOf(access).map(({ path, write }) => `${write ? 'write' : 'read'}:${path}`),
    ...secretsOf(access).flatMap(({ name, hosts }) =>
      prefixed('secret', hosts.length > 0 ? hosts.map((host) => `${name}@${host}`) : [name]),
    ),
    ...prefixed('service', access.services),
    ...prefixed('tool', access.tools),
  ]
}

/** One thing that the grant allows, to ask the policy about. */
export function capabilityOf(grant: string): Capability | undefined {
  const [kind, value] = splitGrant(grant)
  if (kind === 'permission') return { kind, permission: value as Permission }
  if (kind === 'read' || kind === 'write') return { kind: 'path', path: value, write: kind === 'write' }
  if (kind === 'row') return undefined
  if (kind !== 'host') return { kind, name: value.split('@')[0]! }
  const pattern = parseHostPattern(value)
  return pattern && !pattern.wildcard ? { kind, host: pattern.host, port: pattern.port ?? 443 } : undefined
}

/** Completes "It may ...". */
export function describeGrant(grant: string): string {
  const [kind, value] = splitGrant(grant)
  const [name, bound] = value.split('@')
  return {
    permission: permissions[value as Permission]?.words,
    host: `connect to ${value === '*' ? 'any public host' : value}`,
    read: `read ${value}`,
    write: `read and write ${value}`,
    secret: `read the secret ${name}${bound ? ` and send it to ${bound}` : ''}`,
    service: `use the service ${value}`,
    tool: `call the tool ${value}`,
    row: `change the row "${value}"`,
  }[kind]
}
