import { checkName } from './values.ts'

const storageName = /^[a-z][a-z0-9_]*$/

export function domainTable<Schema>(valueSchema: Schema): { valueSchema: Schema } {
  return { valueSchema }
}

export function defineDomain<Domain extends { name: string; version: number; tables: object }>(domain: Domain): Domain {
  checkName('domain name', domain.name, storageName)
  for (const table of Object.keys(domain.tables)) checkName('table name', table, storageName)
  if (!Number.isInteger(domain.version) || domain.version < 0) {
    throw new TypeError(`The version of the domain "${domain.name}" must be a whole number, 0 or more`)
  }
  return domain
}
