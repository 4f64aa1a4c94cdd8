// The words of `cordon policy explain`, turned into what `decide` takes.
import { relative, resolve } from 'node:path'
import { decide, parseHostPattern, principalKinds } from '../../policies/index.ts'
import type { Capability, Policy, Principal } from '../../policies/index.ts'
import { permissions } from '../../sdk/contracts/permissions.ts'
import { UserError } from '../errors.ts'
import { isWithin } from '../sandbox/files.ts'
import { oneLine } from '../terminal-text.ts'
import { suggest } from '../text/nearest.ts'
import { protectionSource } from './load.ts'
import { realPath } from './policy-file.ts'

const subjects = ['permission', 'method', 'event', 'service', 'tool', 'host', 'read', 'write', 'secret'] as const

export function oneOf<T extends string>(noun: string, word: string, choices: readonly T[]): T {
  if (choices.includes(word as T)) return word as T
  throw new UserError(oneLine(`Unknown ${noun} "${word}". ${suggest(word, choices)}`))
}

/** `KIND` or `KIND:NAME`. */
export function parsePrincipal(text: string, digest: string | undefined): Principal {
  const [word = '', ...name] = text.split(':')
  const kind = oneOf('kind of principal', word, principalKinds)
  return { kind, name: name.join(':') || kind, ...(digest !== undefined && { digest }) }
}

/** The digest that a name's grants bind to, if there is just one. */
export function digestOnRecord({ rules }: Policy, { kind, name }: Principal): string | undefined {
  const about = rules.filter((rule) => rule.name === name && [rule.for].flat().includes(kind))
  const digests = [...new Set(about.flatMap(({ digest }) => digest ?? []))]
  return digests.length === 1 ? digests[0] : undefined
}

/** No grant of a path opens the workspace for a command: a permission does, apart from what the sandbox protects. */
export function asEnforced(
  policy: Policy,
  principal: Principal,
  capability: Capability,
  workspace: string,
): Capability {
  if (capability.kind !== 'path' || !isWithin(capability.path, workspace)) return capability
  const { effect, rule } = decide(policy, principal, capability)
  if (effect === 'allow' || rule === protectionSource) return capability
  const inside = relative(workspace, capability.path)
  if (capability.write && /^\.cordon(\/|$)|(^|\/)\.git(\/|$)/.test(inside)) {
    const protection = "Git's hooks and configuration and the .cordon folder are read-only, whatever the policy says."
    throw new UserError(oneLine(`The sandbox decides who writes ${inside}. ${protection}`))
  }
  return { kind: 'permission', permission: capability.write ? 'workspace:write' : 'workspace:read' }
}

export async function parseCapability(subject: string, value: string): Promise<Capability> {
  const kind = oneOf('kind of capability', subject, subjects)
  switch (kind) {
    case 'permission':
      return { kind, permission: oneOf(kind, value, Object.keys(permissions) as (keyof typeof permissions)[]) }
    case 'method': {
      const { serviceContracts, objectContracts } = await import('../../sdk/contracts/index.ts')
      const objects = Object.entries(objectContracts).map(([name, { methods }]) => [name, methods] as const)
      const known = new Map<string, Capability>()
      for (const [service, methods] of [...Object.entries(serviceContracts), ...objects]) {
        for (const [method, { permission }] of Object.entries(methods)) {
          known.set(`${service}.${method}`, { kind, service, method, permission })
        }
      }
      return known.get(oneOf(kind, value, [...known.keys()]))!
    }
    case 'event': {
      const { eventContracts } = await import('../../sdk/contracts/index.ts')
      return { kind, name: value, permission: eventContracts[oneOf(kind, value, Object.keys(eventContracts))]!.listen }
    }
    case 'host': {
      const target = parseHostPattern(value)
      if (!target || target.wildcard) throw new UserError(oneLine(`"${value}" is not one host. Write HOST[:PORT].`))
      return { kind, host: target.host, port: target.port ?? 443 }
    }
    case 'read':
    case 'write':
      return { kind: 'path', path: realPath(resolve(value)), write: kind === 'write' }
    default:
      return { kind, name: value }
  }
}
