import type { Context } from '../../../kernel/index.ts'
import type { Domain, DomainSpec, StorageDomain, StorageProvider } from '../../../sdk/contracts/storage.ts'
import { defineDomain } from '../../../sdk/dsh/storage-domain.ts'
import { domainError, OpenDomain } from './open-domain.ts'
import { perMount } from './per-mount.ts'

const domainsOf = perMount(() => new Map<string, OpenDomain>())

export function storageDomainFor(ctx: Context, remote: StorageProvider): StorageDomain {
  const domains = domainsOf(ctx)
  return {
    async open<Spec extends DomainSpec>(spec: Spec): Promise<Domain<Spec>> {
      const { name } = defineDomain(spec)
      if (domains.has(name)) throw domainError('already-open', `The domain "${name}" is open already. Close it first.`)
      const domain = new OpenDomain(ctx, remote, spec, () => {
        domains.delete(name)
        void release()
      })
      // The root outlasts the plugin, whose disposers may still write.
      const release = ctx.root.effect(() => () => domain.close(), `storageDomain.open(${name})`)
      domains.set(name, domain)
      try {
        await domain.load()
      } catch (error) {
        await domain.close()
        throw error
      }
      return domain as Domain as Domain<Spec>
    },
    get: (name) => (domains.get(name)?.isLoaded ? domains.get(name) : undefined),
    closeAll: async () => void (await Promise.all([...domains.values()].map((domain) => domain.close()))),
  }
}

export const storageDomainFacade = {
  open(this: { ctx: Context }, remote: StorageProvider, spec: DomainSpec): Promise<Domain> {
    return storageDomainFor(this.ctx, remote).open(spec)
  },
  get(this: { ctx: Context }, remote: StorageProvider, name: string): Domain | undefined {
    return storageDomainFor(this.ctx, remote).get(name)
  },
  closeAll(this: { ctx: Context }, remote: StorageProvider): Promise<void> {
    return storageDomainFor(this.ctx, remote).closeAll()
  },
}
