// Invariant: a name is authorised before it is looked up, since the lookup itself carries data out. It is looked up
// once, and the socket goes to an address that passed the check, so a second DNS answer cannot redirect it.
import { lookup } from 'node:dns/promises'
import { once } from 'node:events'
import { connect, isIP, type LookupFunction, type Socket } from 'node:net'
import type { Duplex } from 'node:stream'
import { canonicalHost, isPort, type Decision, type Limits, type Principal } from '../../policies/index.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import type { Auditor } from '../audit/index.ts'
import { classifyAddress } from './addresses.ts'
import { EgressDenied, EgressFailed } from './errors.ts'
import type { FetchRequest, FetchResponse } from './fetch.ts'
import { tunnelThrough, upstreamProxy } from './upstream.ts'

export interface EgressContext {
  sessionId?: string
  /** Ends the wait for a connection; for `fetch`, the response too. */
  signal?: AbortSignal
}

export interface EgressOptions<Context extends EgressContext = EgressContext> {
  /** Called with the name, and again with the address when that is not public. Anything but `allow` refuses. */
  authorize(principal: Principal, host: string, port: number, context: Context): Promise<Decision>
  /** An explicit denial of the public address that an allowed name resolved to. */
  forbids?(principal: Principal, address: string, port: number): Decision | undefined
  /** Without it, `fetch` knows no secrets. */
  secrets?: {
    find(text: string | Buffer): string[][]
    decide(principal: Principal, name: string, host: string, port: number): Decision
  }
  limits?(principal: Principal): Limits
  resolve?(host: string): Promise<string[]>
  env: NodeJS.ProcessEnv
  audit: Auditor
}

const connectTimeoutMs = fixedLimits.connectDeadlineMs

export class EgressGate<Context extends EgressContext = EgressContext> {
  readonly #options: EgressOptions<Context>

  constructor(options: EgressOptions<Context>) {
    this.#options = options
  }

  /** A raw byte stream to the host. Rejects with `EgressDenied` or `EgressFailed`. */
  async connect(principal: Principal, asked: string, port: number, context: Context): Promise<Duplex> {
    const { authorize, audit } = this.#options
    const { sessionId } = context
    const host = canonicalHost(asked)
    const refuse = (decision: Decision): EgressDenied => this.#refuse(principal, host ?? asked, port, decision, context)
    if (host === undefined || !isPort(port)) {
      throw refuse({ effect: 'deny', rule: 'the request is malformed', remedy: 'name a valid host and port' })
    }
    const decision = await authorize(principal, host, port, context)
    // A refusal is recorded even when its caller has left.
    const refusal = decision.effect === 'allow' ? undefined : refuse(decision)
    context.signal?.throwIfAborted()
    if (refusal) throw refusal

    const entry = { type: 'egress', principal, sessionId, host, port, rule: decision.rule } as const
    try {
      const proxy = upstreamProxy(this.#options.env, host, port)
      const isLiteral = isIP(host) !== 0 || host === 'localhost'
      const found = await this.#addressesOf(host).catch((error: unknown) => {
        // Behind a proxy, outside names often resolve only at the proxy.
        if (proxy) return []
        throw error
      })
      const passed = isLiteral ? found : await this.#screen(principal, found, port, context, refuse)
      // The proxy's loopback is another machine's.
      const via = passed.some((address) => classifyAddress(address) === 'loopback') ? undefined : proxy
      const signal = AbortSignal.any([AbortSignal.timeout(connectTimeoutMs), context.signal ?? []].flat())
      signal.throwIfAborted()
      // Proxies filter by name, so one gets the name unless that might lead it to an address which did not pass.
      const socket = via
        ? await tunnelThrough(via, passed.length === found.length ? host : passed[0]!, port, signal)
        : await connectDirectly(host, passed, port, signal)
      audit.record({ ...entry, ...(via ? { proxy: via.host } : { address: socket.remoteAddress }) })
      return socket
    } catch (cause) {
      if (cause instanceof EgressDenied) throw cause
      const failure = new EgressFailed(host, port, cause)
      audit.record({ ...entry, error: failure.message })
      context.signal?.throwIfAborted()
      throw failure
    }
  }

  /** One HTTP exchange on the principal's behalf. Every redirect passes the gate anew. */
  async fetch(principal: Principal, request: FetchRequest, context: Context): Promise<FetchResponse> {
    const { brokeredFetch } = await import('./fetch.ts')
    return brokeredFetch(request, {
      signal: context.signal,
      limits: this.#options.limits?.(principal),
      open: async (host, port, sent) => {
        const carried = this.#checkSecrets(principal, host, port, sent, context)
        const socket = await this.connect(principal, host, port, context)
        for (const name of carried) {
          this.#options.audit.record({ type: 'secret', principal, sessionId: context.sessionId, name, host, port })
        }
        return socket
      },
    })
  }

  async #addressesOf(host: string): Promise<string[]> {
    if (isIP(host)) return [host]
    if (host === 'localhost') return ['127.0.0.1', '::1']
    const { resolve } = this.#options
    const answers = resolve ? await resolve(host) : (await lookup(host, { all: true })).map(({ address }) => address)
    const addresses = answers.flatMap((answer) => (isIP(answer) && canonicalHost(answer)) || [])
    if (addresses.length === 0) throw new Error('the name has no address')
    return addresses
  }

  /** The public addresses that nothing forbids; failing those, the first other address that is named. */
  async #screen(
    principal: Principal,
    addresses: string[],
    port: number,
    context: Context,
    refuse: (decision: Decision) => Error,
  ): Promise<string[]> {
    const { authorize, forbids } = this.#options
    const open = addresses.filter((at) => classifyAddress(at) === 'public' && !forbids?.(principal, at, port))
    if (open.length > 0 || addresses.length === 0) return open
    let refusal: Decision | undefined
    // Each may be a question to the user, so a long answer is not followed to its end.
    for (const address of addresses.slice(0, 4)) {
      const decision = forbids?.(principal, address, port) ?? (await authorize(principal, address, port, context))
      if (decision.effect === 'allow') return [address]
      const rule = `it resolves to the ${classifyAddress(address)} address ${address}: ${decision.rule}`
      refusal ??= { ...decision, rule }
    }
    throw refuse(refusal!)
  }

  /** The names of the secrets in a request, each of them bound to this host. */
  #checkSecrets(
    principal: Principal,
    host: string,
    port: number,
    sent: (string | Buffer)[],
    context: Context,
  ): Set<string> {
    const { secrets } = this.#options
    if (!secrets) return new Set()
    const carried = sent
      .flatMap((part) => secrets.find(part))
      .map((names) => {
        const decisions = names.map((name) => secrets.decide(principal, name, host, port))
        const bound = names[decisions.findIndex(({ effect }) => effect === 'allow')]
        if (bound === undefined) throw this.#refuse(principal, host, port, decisions[0]!, context)
        return bound
      })
    return new Set(carried)
  }

  #refuse(principal: Principal, host: string, port: number, decision: Decision, context: Context): EgressDenied {
    const capability = { kind: 'host', host, port }
    const { sessionId } = context
    this.#options.audit.record({ type: 'denial', principal, sessionId, capability, rule: decision.rule })
    return new EgressDenied(principal, host, port, decision)
  }
}

async function connectDirectly(host: string, addresses: string[], port: number, signal: AbortSignal): Promise<Socket> {
  const checked = addresses.map((address) => ({ address, family: isIP(address) }))
  const lookup: LookupFunction = (_name, _options, done) => process.nextTick(done, null, checked)
  const socket = connect({ host, port, lookup, autoSelectFamily: true, allowHalfOpen: true, noDelay: true })
  // A reset that comes before the caller listens must not end the supervisor; the caller still sees the close.
  socket.on('error', () => {})
  try {
    await once(socket, 'connect', { signal })
    return socket
  } catch (error) {
    socket.destroy()
    throw signal.aborted ? signal.reason : error
  }
}
