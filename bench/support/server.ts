// `cordon web` through the socket that a tab uses, and a model that serves any number of sessions at once.
import type { ChildProcessWithoutNullStreams } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { WebSocket } from 'ws'
import type { ServerMessage } from '../../plugins/web/protocol.ts'
import type { LogPage } from '../../sdk/contracts/web-app-views.ts'
import { toolResults, type Call, type ModelRequest, type Reply } from '../../tests/support/model-server.ts'
import { bin, type Scene } from './scene.ts'
import { check } from './table.ts'

export const bash = (command: string): Call => ({ name: 'bash', args: { command, description: 'Run it' } })
export const taskOf = (steps: number): string => `Take ${steps} steps.`
export const answer = 'All steps were right.'

/** Answers `taskOf` with that many commands. It reads where a session is from the request, so it keeps no state. */
export function stepByStep(request: ModelRequest): Reply {
  // DSH also asks for a title.
  if (!request.body.tools?.length) return { text: 'A title' }
  const results = toolResults(request)
  const step = results.length
  check(step === 0 || results.at(-1)!.includes(`${step + 999_999}`), `Step ${step} gave ${results.at(-1)}`)
  const steps = Number(/Take (\d+) steps/.exec(request.raw)![1])
  return step < steps ? { calls: [bash(`echo $((${step} + 1000000))`)] } : { text: answer }
}

/** The first URL that a server prints. */
export async function urlOf(child: ChildProcessWithoutNullStreams): Promise<URL> {
  let problems = ''
  child.stderr.on('data', (chunk) => (problems = (problems + chunk).slice(-2000)))
  for await (const line of createInterface(child.stdout)) {
    const [url] = /http:\/\/\S+/.exec(line) ?? []
    if (url) return (child.stdout.resume(), new URL(url))
  }
  throw new Error(`The server has ended: ${problems}`)
}

export interface Server {
  child: ChildProcessWithoutNullStreams
  url: URL
  /** A stream is left when `onItem` gives true. */
  call<T>(method: string, request: object, onItem?: (item: never) => unknown): Promise<T>
  create(): Promise<string>
  /** Sends a new session its task, and follows its log as a tab does. Gives how the turn ended. */
  run(session: string, text: string): Promise<string>
}

export async function serve(scene: Scene, ...flags: string[]): Promise<Server> {
  const child = scene.start([bin, 'web', '--port', '0', ...flags])
  const url = await urlOf(child)
  const socket = new WebSocket(`${url.origin}/socket`, ['cordon', url.searchParams.get('token')!])
  scene.endings.defer(() => socket.terminate())
  await once(socket, 'open')
  const calls = new Map<number, (message: ServerMessage) => void>()
  let lastId = 0
  socket.on('message', (data) => {
    const message = JSON.parse(String(data)) as ServerMessage
    calls.get(message.id)?.(message)
  })
  socket.on('close', () => calls.forEach((hear, id) => hear({ id, error: 'The socket has closed' })))

  const call: Server['call'] = (method, request, onItem) =>
    new Promise((resolve, reject) => {
      const id = ++lastId
      calls.set(id, (message) => {
        if ('item' in message && onItem!(message.item as never) !== true) return
        calls.delete(id)
        if ('item' in message) socket.send(JSON.stringify({ id }))
        if ('error' in message) reject(new Error(`${method}: ${message.error}`))
        else resolve(('item' in message ? message.item : message.result) as never)
      })
      socket.send(JSON.stringify({ id, method, request }))
    })

  async function run(session: string, text: string): Promise<string> {
    const endOf = ({ events }: LogPage): unknown => events.find(({ type }) => type === 'turn/end')?.data
    const [last] = await Promise.all([
      call<LogPage>('follow', { session, from: 0 }, (page) => endOf(page) !== undefined),
      call('send', { session, content: [{ type: 'text', text }], steer: false }),
    ])
    const { reason } = endOf(last) as { reason: { kind: string } }
    return reason.kind === 'completed' ? reason.kind : JSON.stringify(reason)
  }
  return { child, url, call, run, create: () => call('create', { workspace: scene.workspace, preset: 'standard' }) }
}
