// Settings as plain data. Nothing here changes its input, and every key, "__proto__" too, is an ordinary one.
import type { SettingsEdit, SettingsSecret, SettingsSection } from '../../../sdk/contracts/settings.ts'
import { isRecord } from '../../../sdk/json.ts'
import { own } from '../../wire/signatures.ts'

/** Objects merge; anything else, a list too, replaces. The result is a copy, since a schema may write to its input. */
export function merge(under: unknown, over?: unknown): unknown {
  const top = over === undefined ? under : over
  if (Array.isArray(top)) return top.map((item) => merge(item))
  if (!isRecord(top) || ![Object.prototype, null].includes(Object.getPrototypeOf(top))) return top
  const below = over !== undefined && isRecord(under) ? under : {}
  return Object.fromEntries(
    Object.keys({ ...below, ...top }).map((key) => [key, merge(own(below, key), own(top, key))]),
  )
}

export function asSection(value: unknown): SettingsSection {
  if (isRecord(value)) return value
  throw new TypeError('Settings are written as an object of keys and values.')
}

export function asEdits(value: unknown): SettingsEdit[] {
  const isEdit = (edit: unknown): boolean =>
    isRecord(edit) &&
    (edit.op === 'set' || edit.op === 'unset') &&
    Array.isArray(edit.path) &&
    edit.path.every((key) => typeof key === 'string')
  if (Array.isArray(value) && value.every(isEdit)) return value
  throw new TypeError('settings.mutate takes a list of {op: "set" or "unset", path: a list of keys, value}.')
}

export function applyEdit(section: SettingsSection, edit: SettingsEdit): SettingsSection {
  const [key, ...path] = edit.path
  if (key === undefined) return edit.op === 'set' ? asSection(edit.value) : {}
  if (path.length > 0) {
    const child = own(section, key)
    if (edit.op === 'unset' && !isRecord(child)) return section
    return { ...section, [key]: applyEdit(isRecord(child) ? child : {}, { ...edit, path }) }
  }
  if (edit.op === 'set' && edit.value !== undefined) return { ...section, [key]: edit.value }
  return Object.fromEntries(Object.entries(section).filter(([other]) => other !== key))
}

/** The parts of a schemastery schema that say where its secrets are. */
export interface SchemaNode {
  type?: string
  meta?: { role?: unknown }
  dict?: Record<string, SchemaNode>
  inner?: SchemaNode
  list?: SchemaNode[]
}

/** Leaves out whatever any branch of the schema marks as a secret, and notes each such place in `secrets`. */
export function redact(
  nodes: SchemaNode[],
  value: unknown,
  secrets: SettingsSecret[] = [],
  path: string[] = [],
): unknown {
  const branches = new Set(nodes)
  for (const { type, list, inner } of branches) {
    if (type === 'union' || type === 'intersect') for (const branch of list ?? []) branches.add(branch)
    if (inner && (type === 'transform' || type === 'lazy')) branches.add(inner)
  }
  const all = [...branches]
  if (all.some(({ meta }) => meta?.role === 'secret')) return void secrets.push({ path, set: value !== undefined })
  const below = (key: string, child: unknown): unknown => {
    const childNodes = all.flatMap(({ type, dict, inner, list }) => {
      if (type === 'array' || type === 'dict') return inner ?? []
      return (type === 'tuple' ? list?.[Number(key)] : own(dict, key)) ?? []
    })
    return redact(childNodes, child, secrets, [...path, key])
  }
  if (Array.isArray(value)) return value.map((item, index) => below(String(index), item))
  if (!isRecord(value)) return value
  const keys = new Set([...Object.keys(value), ...all.flatMap(({ dict }) => Object.keys(dict ?? {}))])
  return Object.fromEntries(
    [...keys].map((key) => [key, below(key, own(value, key))]).filter(([, kept]) => kept !== undefined),
  )
}
