// What a model is told of the services and events. The build writes it from the contracts.
import { readFileSync } from 'node:fs'
import type { Permission } from '../../sdk/contracts/permissions.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { distPath } from '../paths.ts'
import { suggest } from '../text/nearest.ts'
import { isObtainable } from './grants.ts'

export interface ApiEntry {
  /** One line for each method, or the event's one. */
  members: { name: string; permission: Permission; text: string }[]
  /** The interfaces that plugins see where they differ from the contract, and every type that is named. */
  types: string
}

export type ApiManual = Record<'service' | 'event', Record<string, ApiEntry>>

export function describeApi(
  kind: keyof ApiManual,
  name: string | undefined,
  isMounted: (service: string) => boolean,
): string {
  const manual = JSON.parse(readFileSync(distPath('api.json'), 'utf8')) as ApiManual
  const usable = new Map(
    Object.entries(manual[kind])
      .map(
        ([key, entry]) =>
          [key, { ...entry, members: entry.members.filter((each) => isObtainable(each.permission)) }] as const,
      )
      .filter(([key, { members }]) => members.length > 0 && (kind === 'event' || isMounted(key))),
  )
  if (name === undefined) {
    const summary = ({ name: member, permission }: ApiEntry['members'][number]): string =>
      kind === 'event' ? `[${permission}]` : member
    return Array.from(usable, ([key, { members }]) => `${key}: ${members.map(summary).join(', ')}`).join('\n')
  }
  const entry = usable.get(name)
  if (!entry)
    throw new HarnessError(`Generated code has no ${kind} "${name}". ${suggest(name, usable.keys())}`, 'NOT_FOUND')
  return [...entry.members.map(({ text }) => text), '', entry.types].join('\n').trimEnd()
}
