// Carries the loopback proxy's connections over the wire, to the supervisor's egress gate.
import { Duplex, PassThrough, Readable } from 'node:stream'
import type { Api } from '../../sdk/contracts/define.ts'
import type { Control } from '../wire/control.ts'
import { startLoopbackProxy } from './loopback-proxy.ts'

/** Gives the variables that lead programs to the proxy. */
export async function startProxy(supervisor: Api<Control['runnerHost']>): Promise<Record<string, string>> {
  const proxy = await startLoopbackProxy(async (host, port, left) => {
    left.throwIfAborted()
    const writable = new PassThrough()
    const incoming = supervisor.tunnel(host, port, () => writable) as AsyncIterableIterator<Uint8Array>
    const withdraw = (): void => void incoming.return?.()
    left.addEventListener('abort', withdraw)
    await incoming.next().finally(() => left.removeEventListener('abort', withdraw))
    left.throwIfAborted()
    const readable = Readable.from(incoming, { objectMode: false })
    return Duplex.from({ writable, readable }).on('close', withdraw)
  })
  return proxy.env
}
