// What a user's answer amounts to. Reading together with network is held only if the host was named with that in view.
import { existsSync } from 'node:fs'
import { forbids, readGrantOf, type Policy, type Principal } from '../../policies/index.ts'
import { AuditLog } from '../audit/index.ts'
import { GrantStore, type StoredGrant } from '../policy/index.ts'
import { accessOf, capabilityOf, grantsIn, splitGrant } from './grant-words.ts'
import { editableRows } from './installed.ts'
import type { LockEntry } from './lockfile.ts'

/** Each grant, and whether it is a host that stays reachable although the plugin can read the user's data. */
export type Held = Map<string, boolean>

export interface Consent {
  held: Held
  /** What was asked for and cannot be had as things stand, and why. */
  withheld: Map<string, string>
}

export function principalOf({ name, digest }: Pick<LockEntry, 'name' | 'digest'>): Principal {
  return { kind: 'plugin', name, digest }
}

export function heldBy(home: string, entry: LockEntry): Held {
  const stored = new GrantStore(home).list()
  const held: Held = new Map(editableRows(entry, stored).map((id) => [`row:${id}`, false]))
  for (const { allow } of stored.filter((grant) => grant.digest === entry.digest)) {
    for (const grant of grantsIn(allow)) held.set(grant, held.get(grant) || allow.readWithNetwork === true)
  }
  return held
}

export function rowsIn(grants: Iterable<string>): string[] {
  return Array.from(grants, splitGrant).flatMap(([kind, id]) => (kind === 'row' ? [id] : []))
}

export function settle(
  policy: Policy,
  principal: Principal,
  { kept, shown, named }: { kept: Held; shown: string[]; named: string[] },
): Consent {
  const held: Held = new Map([...[...shown, ...named].map((grant) => [grant, false] as const), ...kept])
  const withheld = new Map<string, string>()
  const withhold = (grant: string, why: string): void => void (held.delete(grant) && withheld.set(grant, why))
  const ofKind = (kind: string): string[] => [...held.keys()].filter((grant) => splitGrant(grant)[0] === kind)
  for (const grant of held.keys()) {
    const capability = capabilityOf(grant)
    const denial = capability && forbids(policy, principal, capability)
    if (denial) withhold(grant, `the policy forbids it (${denial.rule})`)
    else if (capability?.kind === 'path' && !existsSync(capability.path)) withhold(grant, 'the path does not exist')
  }
  const rules = Array.from(held.keys(), (grant) => ({ allow: accessOf(grant), source: '' }))
  if (readGrantOf({ ...policy, rules: [...policy.rules, ...rules] }, principal) !== undefined) {
    for (const host of ofKind('host')) {
      if (named.includes(host)) held.set(host, true)
      else if (!held.get(host)) withhold(host, 'it could then send out what it reads')
    }
  }
  // A secret that names no host may go to the hosts that the plugin holds.
  const hosts = ofKind('host').map((host) => splitGrant(host)[1])
  for (const secret of ofKind('secret').filter((grant) => !grant.includes('@') && hosts.length > 0)) {
    held.delete(secret)
    for (const host of hosts) held.set(`${secret}@${host}`, false)
  }
  return { held, withheld }
}

/** Makes the stored grants of this content exactly `held`. The record that grants nothing says that it was accepted. */
export async function storeGrants(home: string, entry: LockEntry, held: Held | undefined): Promise<void> {
  const store = new GrantStore(home)
  const { name, digest } = entry
  const before = [...heldBy(home, entry).keys()]
  const stays = ({ allow, edits }: StoredGrant): boolean =>
    held !== undefined &&
    grantsIn(allow).every((grant) => held.get(grant) === (allow.readWithNetwork ?? false)) &&
    (!edits || edits.rows.every((id) => held.has(`row:${id}`)))
  await store.remove((grant) => grant.digest === digest && !stays(grant))
  const left = heldBy(home, entry)
  const added = [...(held ?? [])].filter(([grant]) => !left.has(grant))
  const records = added.map(([grant, readWithNetwork]) => ({
    allow: { ...accessOf(grant), ...(readWithNetwork && { readWithNetwork }) },
    ...(grant.startsWith('row:') && { edits: { patch: entry.patch, rows: rowsIn([grant]) } }),
  }))
  for (const record of held ? [...records, { allow: {} }] : [])
    await store.add({ for: 'plugin', name, digest, ...record, origin: 'consent' })

  const audit = new AuditLog(home)
  const revoked = before.filter((grant) => !held?.has(grant))
  const change = {
    granted: added.map(([grant]) => grant),
    revoked,
    ...(held ? { source: entry.resolved } : { removed: true }),
  }
  audit.record({ type: 'grant', principal: principalOf(entry), ...change })
  await audit.flush()
}
