// A socket for the handler of an upgrade. The handshake that it writes is taken apart, for the supervisor to check.
import type { HostedRoute, ResponsePart, WebUpgradeRoute } from '../../../sdk/contracts/web-server.ts'
import { incoming, localSocket } from '../facades/http-exchange.ts'

const maxHeadBytes = 16 * 1024

export function upgrading(route: WebUpgradeRoute, report: (error: unknown) => void): HostedRoute['respond'] {
  const { Duplex, PassThrough, Readable } = process.getBuiltinModule('node:stream')
  return async function* (routed) {
    const written = new PassThrough()
    const received = Readable.from(routed.body(), { objectMode: false }).pause()
    const socket = new Duplex({
      read: () => void received.resume(),
      write: (chunk, _encoding, done) => void written.write(chunk, done),
      final: (done) => void written.end(done),
      destroy(error, done) {
        // What was written before still goes out: a refusal is usually followed at once by this.
        written.end()
        done(error)
      },
    })
    const close = (): void => void socket.destroy()
    received.on('data', (chunk) => socket.push(chunk) || received.pause())
    received.on('end', () => socket.push(null)).on('error', close)
    routed.signal.addEventListener('abort', close)
    Object.assign(socket, localSocket).on('error', () => {})
    const request = Object.assign(incoming({ ...routed, async *body() {} }), { socket, connection: socket })
    Promise.try(() => route.handler(request as never, socket, Buffer.alloc(0))).catch((error: unknown) => {
      report(error)
      close()
    })
    try {
      yield* partsOf(written)
    } finally {
      close()
      received.destroy()
    }
  }
}

async function* partsOf(written: AsyncIterable<Buffer>): AsyncGenerator<ResponsePart> {
  let start: Buffer | undefined = Buffer.alloc(0)
  for await (const data of written) {
    if (!start) {
      yield { data }
      continue
    }
    start = Buffer.concat([start, data])
    const end = start.indexOf('\r\n\r\n')
    if (end < 0 && start.length > maxHeadBytes) return
    if (end < 0) continue
    const [first, ...lines] = start.toString('latin1', 0, end).split('\r\n')
    const headers = lines.map((line) => ({ name: line.split(':')[0]!, value: line.replace(/^[^:]*:/, '').trim() }))
    yield { head: { status: Number(first!.split(' ')[1]), headers }, data: start.subarray(end + 4) }
    start = undefined
  }
}
