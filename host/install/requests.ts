// What a package asks for. Its manifest, its `inject` and what it did in the dry run are requests. What its code only
// mentions is a hint: that helps the user to name a grant, and `--yes` never accepts it.
import { catalogue } from '../../isolates/wire/catalogue.ts'
import { formatHost, type Access, type Capability } from '../../policies/index.ts'
import { permissions, type Permission } from '../../sdk/contracts/permissions.ts'
import { UserError } from '../errors.ts'
import { isMapping, mapExpressions } from '../loader/rows.ts'
import { listeningMentioned, permissionsMentioned, servicesMentioned } from '../plugins/mentions.ts'
import { oneLine } from '../terminal-text.ts'
import { suggest } from '../text/nearest.ts'
import type { DryRun } from './dry-run.ts'
import type { Manifest } from './entry.ts'
import { grantsIn, parseGrant, splitGrant } from './grant-words.ts'
import { hintsIn } from './hints.ts'

export interface Request {
  grant: string
  /** Accepting the sheet gives a `shown` one. The others have to be named. */
  level: 'shown' | 'named' | 'hint'
  note?: string
}

const manifestLists = ['permissions', 'hosts', 'paths', 'secrets', 'services', 'tools']

/** The grants in the `cordon` field of package.json, which has the form of a policy's `allow`. */
export function declaredGrants({ cordon = {} }: Manifest, env: NodeJS.ProcessEnv): string[] {
  const fail = (problem: string): UserError => new UserError(oneLine(`The "cordon" field of package.json: ${problem}`))
  if (!isMapping(cordon)) throw fail('it must be an object, such as { "hosts": ["api.example.com"] }.')
  const isText = (item: unknown): item is string => typeof item === 'string'
  const isItem = (key: string, item: unknown): boolean =>
    isText(item) ||
    (isMapping(item) && key === 'paths' && isText(item.path)) ||
    (isMapping(item) && key === 'secrets' && isText(item.name) && Array.isArray(item.hosts) && item.hosts.every(isText))
  for (const [key, list] of Object.entries(cordon)) {
    if (!manifestLists.includes(key)) throw fail(`"${key}" is unknown. ${suggest(key, manifestLists)}`)
    if (!Array.isArray(list) || list.length > 100 || !list.every((item) => isItem(key, item))) {
      throw fail(`"${key}" must be a list of at most 100 names.`)
    }
  }
  return grantsIn(cordon as Access).map((grant) => {
    if (/^(read|write):(?!\/|~\/)|^row:/.test(grant)) throw fail(`write "${grant}" as a path that starts with / or ~/.`)
    try {
      return parseGrant(grant, { cwd: '/', env })
    } catch (error) {
      throw fail((error as Error).message)
    }
  })
}

function levelOf(grant: string): Request['level'] | 'automatic' {
  const [kind, value] = splitGrant(grant)
  if (kind === 'permission') return permissions[value as Permission].level
  const isBroad = kind === 'secret' ? /\*.*@|^[^@]*\*|@\*$/.test(value) : value === '*'
  return ['host', 'read', 'secret'].includes(kind) && !isBroad ? 'shown' : 'named'
}

export function requestsOf(declared: string[], run: DryRun): Request[] {
  const requests = new Map<string, Request>()
  const add = (grant: string, isHint: boolean, note?: string): void => {
    const level = levelOf(grant)
    const isCovered = [...requests.keys()].some((known) => known === grant || known.startsWith(`${grant}@`))
    if (level !== 'automatic' && !isCovered) requests.set(grant, { grant, level: isHint ? 'hint' : level, note })
  }
  const code = run.code.replace(/^[ \t]*(\/\/|\/?\*).*/gm, '')
  const injected = new Set([
    ...run.rows.flatMap(({ description }) => description.inject),
    ...servicesMentioned(code, 'inject\\([^)]{0,200}'),
  ])

  for (const use of run.uses) {
    // Most such listeners wait for an event that only DSH has, and one that is refused just stays in its cell.
    const isCustomEvent = use.kind === 'event' && !Object.hasOwn(catalogue.events, use.name)
    if ('permission' in use && !isCustomEvent) add(use.permission, false, 'it uses this as it starts')
  }
  for (const grant of declared) add(grant, false)
  if (run.effects.some((label) => label.startsWith('service '))) add('services:own', false)
  // No service stands for this way of adding to the prompt, so there is nothing that a plugin could inject.
  if (/\.deferContext\b|\badditionalContexts\b|\bjobs\??\.start\(/.test(code)) add('prompt:add', false)
  for (const name of injected) {
    // Every cell has its own timers.
    const isAnothers = name !== 'timer' && !Object.hasOwn(catalogue.services, name)
    if (isAnothers && /^[\w.:/-]+$/.test(name)) add(`service:${name}`, false)
    for (const permission of permissionsOfInjected(name, code)) add(permission, false)
  }
  for (const grant of run.uses.flatMap(reachedFor)) add(grant, true, 'it reached for this as it started')
  for (const name of servicesMentioned(code, 'get\\(')) {
    const { named, all } = permissionsMentioned(name, code)
    for (const permission of all.length === 1 ? all : named) add(permission, true)
  }
  for (const permission of listeningMentioned(code, '\\.on\\(\\s*')) add(permission, true)
  const isWorker = run.rows.some(({ bundle }) => bundle.cell === 'worker')
  const settings = JSON.stringify(
    mapExpressions(
      run.rows.map(({ row }) => row.config),
      ({ source }) => source,
    ),
  )
  for (const { grant, note } of hintsIn(`${settings}\n${code}`, isWorker)) add(grant, true, note)
  return [...requests.values()]
}

function reachedFor(use: Capability): string[] {
  if (use.kind === 'host') return [`host:${formatHost(use.host, use.port).replace(/:443$/, '')}`]
  return use.kind === 'secret' ? [`secret:${use.name}`] : []
}

/** The permissions of the methods that the code names. An injected service that it seems not to call gets its first. */
function permissionsOfInjected(service: string, code: string): Permission[] {
  const { named, called, all } = permissionsMentioned(service, code)
  if (named.length > 0) return named
  const isFree = all.some((permission) => levelOf(permission) === 'automatic')
  if (isFree && service !== 'llm') return []
  return called.length > 0 || isFree ? called : all.slice(0, 1)
}
