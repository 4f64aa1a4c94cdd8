// A container's streams over the API server's WebSocket. The library's own helpers have no back-pressure.
import { PassThrough, Readable, Writable } from 'node:stream'
import { Attach } from '@kubernetes/client-node'
import type { KubeConfig } from '@kubernetes/client-node'
import type { WebSocket } from 'ws'
import { keepTail } from '../exit.ts'

const channels = { stdin: 0, stdout: 1, stderr: 2, close: 255 }

export interface Attached {
  input: Writable
  output: Readable
  /** Resolves with the end of stderr. */
  closed: Promise<string>
  close(): void
}

export async function attach(config: KubeConfig, namespace: string, pod: string, container: string): Promise<Attached> {
  const query = new URLSearchParams({ container, stdin: 'true', stdout: 'true', stderr: 'true' })
  const path = `/api/v1/namespaces/${namespace}/pods/${pod}/attach?${query}`
  const socket: WebSocket = await new Attach(config).handler.connect(path, null, null).catch((event: Error) => {
    throw new Error(`cannot attach to the pod: ${event.message}`)
  })
  const output = new Readable({ read: () => socket.resume() })
  const errors = new PassThrough()
  const stderr = keepTail(errors)
  socket.onmessage = null
  socket.on('message', (message: Buffer) => {
    const data = message.subarray(1)
    if (message[0] === channels.stderr) errors.write(data)
    else if (message[0] === channels.stdout && data.length > 0 && !output.push(data)) socket.pause()
  })
  const input = new Writable({
    writev(chunks, done) {
      socket.send(Buffer.concat([Buffer.of(channels.stdin), ...chunks.map(({ chunk }) => chunk as Buffer)]), done)
    },
    final: (done) => socket.send(Buffer.of(channels.close, channels.stdin), done),
  })
  const closed = new Promise<string>((resolve) => {
    socket.on('close', () => {
      output.push(null)
      setImmediate(() => resolve(stderr()))
    })
  })
  return { input, output, closed, close: () => socket.terminate() }
}
