// The `webApp` contract over one socket, which reconnects by itself.
import { signal } from '@preact/signals'
import type { WebApp } from '../../../sdk/index.ts'
import { fits, maxDepth, maxMessageBytes, socketPath, socketProtocol, type ServerMessage } from '../protocol.ts'

type Method = keyof WebApp
type Request<M extends Method> = Parameters<WebApp[M]>[0]
type Result<M extends Method> = ReturnType<WebApp[M]> extends Promise<infer Value> ? Value : void
type Item<M extends Method> = ReturnType<WebApp[M]> extends AsyncIterable<infer Value> ? Value : never

interface Options<M extends Method> {
  signal?: AbortSignal
  onItem?(item: Item<M>): void
}

/** `refused` means that the server is there but no longer takes this tab's token. */
export const connection = signal<'connecting' | 'open' | 'lost' | 'refused'>('connecting')

export class ConnectionLost extends Error {
  override message = 'The connection to Cordon was lost.'
}

const retryMs = 1000
const calls = new Map<number, (message: ServerMessage | undefined) => void>()
let lastId = 0
let opening = Promise.withResolvers<WebSocket>()

/** It moves from the address bar to this origin's storage, which no other port and no panel can read. */
function token(): string {
  const given = new URLSearchParams(location.search).get('token')
  if (given && /^[\w-]+$/.test(given)) localStorage.setItem('token', given)
  if (location.search) history.replaceState(null, '', `/${location.hash}`)
  return localStorage.getItem('token') ?? 'none'
}

function connect(): void {
  const socket = new WebSocket(location.origin.replace('http', 'ws') + socketPath, [socketProtocol, token()])
  let wasOpen = false
  socket.onopen = () => {
    wasOpen = true
    connection.value = 'open'
    opening.resolve(socket)
  }
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data) as ServerMessage
    calls.get(message.id)?.(message)
  }
  socket.onclose = async () => {
    if (wasOpen) {
      opening = Promise.withResolvers()
      connection.value = 'lost'
      calls.forEach((receive) => receive(undefined))
    } else {
      // A socket does not say why it failed.
      const headers = { authorization: `Bearer ${token()}` }
      const response = await fetch('/', { method: 'HEAD', headers, credentials: 'omit' }).catch(() => undefined)
      connection.value = response?.status === 401 ? 'refused' : 'lost'
    }
    setTimeout(connect, wasOpen ? 0 : retryMs)
  }
}
connect()

/** While there is no connection it waits for one. It is never sent twice. */
export async function call<M extends Method>(
  method: M,
  request: Request<M>,
  options: Options<M> = {},
): Promise<Result<M>> {
  const { signal, onItem } = options
  const socket = await opening.promise
  signal?.throwIfAborted()
  const id = ++lastId
  const text = JSON.stringify({ id, method, request })
  if (text.length > maxMessageBytes)
    throw new Error(`That is over ${maxMessageBytes / 2 ** 20} MiB. Send less at once.`)
  if (!fits(request, maxDepth - 1)) throw new Error(`That is nested more than ${maxDepth} levels deep.`)
  const { promise, resolve, reject } = Promise.withResolvers<Result<M>>()
  const withdraw = (): void => {
    socket.send(JSON.stringify({ id }))
    reject(signal?.reason)
  }
  signal?.addEventListener('abort', withdraw)
  calls.set(id, (message) => {
    if (!message) reject(new ConnectionLost())
    else if ('item' in message) onItem?.(message.item as Item<M>)
    else if ('error' in message) reject(new Error(message.error))
    else resolve(message.result as Result<M>)
  })
  socket.send(text)
  return promise.finally(() => {
    calls.delete(id)
    signal?.removeEventListener('abort', withdraw)
  })
}

/** Reads a stream until the returned function is called. After a reconnection, `request` says where to go on. */
export function subscribe<M extends Method>(
  method: M,
  request: () => Request<M>,
  onItem: (item: Item<M>) => void,
  onError: (error: Error) => void,
): () => void {
  const stop = new AbortController()
  const read = (): unknown =>
    call(method, request(), { signal: stop.signal, onItem }).catch((error: Error) => {
      if (error instanceof ConnectionLost) read()
      else if (!stop.signal.aborted) onError(error)
    })
  read()
  return () => stop.abort()
}
