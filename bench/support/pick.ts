/** The entries with these names, or all of them. */
export function pick<T>(table: Record<string, T>, names: string[] | undefined): T[] {
  const unknown = names?.find((name) => !Object.hasOwn(table, name))
  if (unknown) throw new Error(`"${unknown}" is not one of: ${Object.keys(table).join(', ')}`)
  return names?.length ? names.map((name) => table[name]!) : Object.values(table)
}
