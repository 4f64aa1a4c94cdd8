// Where a plugin's data is.
import { createHash } from 'node:crypto'
import { join } from 'node:path'
import type { Principal } from '../../policies/index.ts'

const packageName = /^(@[a-z0-9][a-z0-9._-]{0,63}\/)?[a-z0-9][a-z0-9:._-]{0,127}$/

/** Data outlives an update, so it goes by name. Generated code chooses its own name, so there the digest counts too. */
export function placeFor({ kind, name, digest }: Principal): string {
  if (kind !== 'generated' && packageName.test(name)) return join(kind, name.replace('/', '+'))
  const identity = JSON.stringify(kind === 'generated' ? [name, digest] : [name])
  return join(kind, `_${createHash('sha256').update(identity).digest('hex')}`)
}

/** A worker's HOME and DSH_HOME. */
export function pluginHome(home: string, name: string): string {
  return join(home, 'plugin-homes', encodeURIComponent(name).replaceAll('.', '%2E'))
}

export function credentialsHome(home: string, name: string): string {
  return join(home, 'plugin-credentials', placeFor({ kind: 'plugin', name }))
}

export function dataOf(home: string, name: string): string[] {
  const place = placeFor({ kind: 'plugin', name })
  return [
    pluginHome(home, name),
    credentialsHome(home, name),
    join(home, 'storage', place),
    join(home, 'settings', `${place}.yml`),
  ]
}
