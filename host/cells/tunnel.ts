// The supervisor's end of a sandbox's connections. Each one passes the egress gate in the name of the runner's principal.
import { Readable } from 'node:stream'
import type { Principal } from '../../policies/index.ts'
import type { Core } from '../core.ts'
import { EgressDenied, EgressFailed } from '../egress/index.ts'
import type { Scope } from '../services/caller.ts'
import type { RunnerOptions } from './runner.ts'

/** `onNote` hears why a connection was not opened, since most programs print only the proxy's status. */
export function tunnelFor(
  { gate }: Core,
  principal: Principal,
  session: Scope | undefined,
  onNote?: (note: string) => void,
): NonNullable<RunnerOptions['tunnel']> {
  return (host, port, upload) => {
    const left = new AbortController()
    async function* relay(): AsyncGenerator<Uint8Array> {
      const occasion = { sessionId: session?.id, signal: left.signal }
      const socket = await gate.connect(principal, host, port, occasion).catch((error: unknown) => {
        if (error instanceof EgressDenied) onNote?.(`Blocked by the sandbox: ${error.message}`)
        if (error instanceof EgressFailed) onNote?.(error.message)
        throw error
      })
      try {
        left.signal.throwIfAborted()
        left.signal.addEventListener('abort', () => socket.destroy())
        Readable.from(upload(), { objectMode: false })
          .on('error', () => socket.destroy())
          .pipe(socket)
        yield new Uint8Array()
        yield* socket
      } finally {
        socket.destroy()
      }
    }
    // A generator would hear that its reader has left only after the next chunk, which may never come.
    const chunks = relay()
    const leave = (): Promise<IteratorResult<Uint8Array>> => {
      left.abort()
      return chunks.return(undefined)
    }
    return { [Symbol.asyncIterator]: () => ({ next: () => chunks.next(), return: leave }) }
  }
}
