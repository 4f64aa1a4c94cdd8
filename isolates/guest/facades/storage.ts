// A plugin's own hub. What it registers here is seen by no other plugin, so none can put itself under another's data.
import type { Context } from '../../../kernel/index.ts'
import type { Off } from '../../../sdk/contracts/define.ts'
import type { KvUnit, KvUnitDescriptor, StorageBackend, StorageDomain } from '../../../sdk/contracts/storage.ts'
import type { StorageHub, StorageProvider } from '../../../sdk/contracts/storage.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import { perMount } from './per-mount.ts'
import { storageDomainFor } from './storage-domain.ts'

type Caller = { ctx: Context }

const hubOf = perMount(() => ({
  backends: new Map<string, StorageBackend>(),
  forms: new Map<string, unknown>(),
  units: new Set<KvUnit>(),
}))
const anyRecord = { parse: (value: unknown): unknown => value }

export const storageFacade = {
  backend: {
    get(this: Caller, remote: StorageProvider): StorageHub['backend'] {
      const { backends, units } = hubOf(this.ctx)
      const names = (): string[] => ['json', ...backends.keys()]
      return {
        names,
        register(name, backend) {
          if (names().includes(name))
            throw new HarnessError(`The backend "${name}" exists already.`, 'duplicate-backend')
          return enter(backends, name, backend)
        },
        get: (name) => {
          const backend = name === 'json' ? jsonBackend(storageDomainFor(this.ctx, remote), units) : backends.get(name)
          if (backend) return backend
          throw new HarnessError(`There is no backend "${name}". Use ${names().join(' or ')}.`, 'backend-not-found')
        },
      }
    },
  },
  domain: {
    get(this: Caller, remote: StorageProvider): StorageDomain {
      return storageDomainFor(this.ctx, remote)
    },
  },
  mount(this: Caller, _remote: StorageProvider, form: string, facility: unknown): Off {
    const { forms } = hubOf(this.ctx)
    if (form === 'domain' || forms.has(form))
      throw new HarnessError(`The form "${form}" is mounted already.`, 'duplicate-mount')
    return enter(forms, form, facility)
  },
  form(this: Caller, remote: StorageProvider, form: string): unknown {
    const { forms } = hubOf(this.ctx)
    if (form === 'domain') return storageDomainFor(this.ctx, remote)
    if (forms.has(form)) return forms.get(form)
    throw new HarnessError(`This plugin has mounted no form "${form}".`, 'form-not-mounted')
  },
}

function enter<T>(table: Map<string, T>, name: string, value: T): Off {
  table.set(name, value)
  return () => void (table.get(name) === value && table.delete(name))
}

function jsonBackend(domains: StorageDomain, units: Set<KvUnit>): StorageBackend {
  async function open({ name, version, tables, hasGlobal }: KvUnitDescriptor): Promise<KvUnit> {
    const domain = await domains.open({
      name,
      version,
      tables: Object.fromEntries(tables.map((table) => [table, { valueSchema: anyRecord }])),
      global: hasGlobal ? { schema: anyRecord, initial: null } : undefined,
    })
    const unit: KvUnit = {
      loadAll: async () => ({
        tables: Object.fromEntries(tables.map((table) => [table, Object.fromEntries(domain.table(table).entries())])),
        global: hasGlobal ? domain.global.get() : null,
      }),
      putRecord: async (table, key, value) => domain.table(table).put(key, value),
      deleteRecord: async (table, key) => void (await domain.table(table).delete(key)),
      setGlobal: async (value) => domain.global.set(value),
      close: () => domain.close().then(() => void units.delete(unit)),
    }
    units.add(unit)
    return unit
  }
  return { kv: { open }, close: async () => void (await Promise.all([...units].map((unit) => unit.close()))) }
}
