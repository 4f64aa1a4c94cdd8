// One mounting of a cell's plugin, in a kernel of its own. What that kernel lacks, it asks the supervisor for.
import { Context, FiberState, fiberStateNames, type Fiber, type LoggerType, type Plugin } from '../../kernel/index.ts'
import type { Api } from '../../sdk/contracts/define.ts'
import { catalogue } from '../wire/catalogue.ts'
import type { Control, FiberReport, MountSpec, Offer } from '../wire/control.ts'
import { errorData } from '../wire/errors.ts'
import { Peer, served, type PeerOptions } from '../wire/peer.ts'
import { unknownKey } from './describe.ts'
import { attachLoader } from './dsh/attach.ts'
import { RemoteEvents } from './events.ts'
import { ExportedServices } from './exported-services.ts'
import { loaderState } from './facades/loader.ts'
import { setAuthor } from './facades/messages.ts'
import { RemoteObjects } from './objects.ts'
import { RemoteServices } from './services.ts'
import { throwWithPlace } from './stacks.ts'
import { keepingWhatStarted, skipImpossibleEffects } from './unsupported.ts'

interface MountOwner {
  log(level: LoggerType, args: unknown[]): void
  ended(): void
}

export class GuestMount implements Api<Control['mount']> {
  readonly peer: Peer
  readonly #plugin: Promise<Plugin>
  readonly #owner: MountOwner
  readonly #host: Api<Control['mountHost']>
  readonly #root: Context
  readonly #objects: RemoteObjects
  readonly #services: RemoteServices
  readonly #events: RemoteEvents
  readonly #exported: ExportedServices
  #fiber: Fiber | undefined
  #stopping = false

  constructor(plugin: Promise<Plugin>, link: Omit<PeerOptions, 'serve'>, owner: MountOwner) {
    this.#plugin = plugin
    this.#owner = owner
    this.#root = new Context({
      outside: {
        demand: (name, how, ctx) => this.#services.demand(name, how, ctx),
        listen: (...args) => this.#events.listen(...args),
        dispatch: (...args) => this.#events.dispatch(...args),
      },
    })
    this.#objects = new RemoteObjects(this.#root, (address, signature, args) =>
      this.peer.call(address, signature, args),
    )
    this.peer = new Peer({
      ...link,
      objects: this.#objects,
      serve: (target, method) =>
        target === 'mount' ? served(catalogue.control.mount, this, method) : this.#exported.serve(target, method),
    })
    this.#host = this.peer.remote<Control['mountHost']>('mountHost', catalogue.control.mountHost)
    this.#services = new RemoteServices(this.#root, this.peer, this.#host)
    this.#events = new RemoteEvents(this.peer)
    this.#exported = new ExportedServices(this.#root, this.#host)
  }

  async start({
    config,
    isLenient,
    mayStartInPart,
    offers,
    sharesEvents,
    baseUrl,
    author,
  }: MountSpec): Promise<{ unknownKey?: string[] }> {
    const plugin = await this.#plugin
    const unknown = isLenient ? undefined : unknownKey(plugin, config)
    if (unknown || this.#stopping) return { unknownKey: unknown }
    const root = this.#root
    root.baseUrl = baseUrl
    setAuthor(author)
    this.#events.isSharing = sharesEvents
    for (const offer of offers) this.#services.offer(offer)
    root.logger.exporter({
      export: ({ type, args }) => {
        // The supervisor reports a failed start itself.
        const isOwnFailure = type === 'error' && this.#fiber?.state === FiberState.LOADING && args[0] instanceof Error
        if (!isOwnFailure) this.#owner.log(type, args)
      },
    })
    skipImpossibleEffects(root)
    attachLoader(root)
    this.#services.standInFor(plugin)
    // A row may inject more than its plugin does.
    const stopObserving = root.on('internal/plugin', ({ inject }) =>
      offers.forEach(({ name }) => (inject[name] ??= null)),
    )
    const fiber = (this.#fiber = root.registry.plugin(mayStartInPart ? keepingWhatStarted(plugin) : plugin, config))
    loaderState(root).fiber = fiber
    stopObserving()
    root.on('internal/plugin', (child) => this.#services.standInForChild(child))
    await fiber.await().catch(throwWithPlace)
    await root.registry.settled()
    this.#exported.throwIfRefused()
    root.on('internal/status', (changed) => {
      if (changed === fiber && fiber.state === FiberState.FAILED) this.#host.fail(errorData(fiber.error).message)
    })
    return {}
  }

  async stop(): Promise<void> {
    this.#stopping = true
    await this.#fiber?.dispose()
    await this.#root.fiber.dispose()
    this.#owner.ended()
  }

  offer(offer: Offer): Promise<void> {
    this.#services.offer(offer)
    return this.#root.registry.settled()
  }

  release(name: string, caller: number): void {
    this.#exported.release(name, caller)
  }

  withdraw(name: string): Promise<void> {
    return this.#services.withdraw(name)
  }

  revoke(id: number): void {
    this.#objects.revoke(id)
  }

  setHeard(name: string, isHeard: boolean): void {
    this.#events.setHeard(name, isHeard)
  }

  async inspect(): Promise<FiberReport[]> {
    const report = (fiber: Fiber, depth: number): FiberReport[] => [
      {
        depth,
        name: fiber.name,
        state: fiberStateNames[fiber.state],
        error: fiber.error === undefined ? undefined : errorData(fiber.error).message,
        missing: fiber.missing,
        bindings: Object.fromEntries(Array.from(fiber.bindings, ([name, by]) => [name, by.runtime ? by.name : ''])),
        provides: fiber.provided,
        effects: fiber.getEffects().map(({ label }) => label),
      },
      ...fiber.children.flatMap((child) => report(child, depth + 1)),
    ]
    return this.#fiber ? report(this.#fiber, 0) : []
  }
}
