// The runner: hosts cells, and carries their messages over its standard input and output. It decides nothing.
import { Socket } from 'node:net'
import type { Api, Awaitable } from '../../sdk/contracts/define.ts'
import { control } from '../wire/control-signatures.ts'
import type { CellSpec, Control } from '../wire/control.ts'
import { FrameDecoder, frameKinds, frameWriter } from '../wire/frames.ts'
import { Peer, served } from '../wire/peer.ts'
import type { CellLink, Delivery, RunningCell } from './cell.ts'
import { wireDescriptors } from './descriptors.ts'
import { startIsolate } from './isolate-cell.ts'
import { prepareWorker, startWorker } from './worker-cell.ts'

const wire = wireDescriptors()

// A worker takes as long to boot as a process, so one that is sure to be needed starts before anything is read.
const preparing = process.argv.find((arg) => arg.startsWith('--prepare-worker'))
if (preparing) prepareWorker(/=(.+)/s.exec(preparing)?.[1])

/** `process.exit` hangs while an isolate spins, and may crash just after one was disposed. */
const die = (): void => void process.kill(process.pid, 'SIGKILL')

const input = new Socket({ fd: wire.input, readable: true, writable: false }).on('close', die).on('error', die)
const output = new Socket({ fd: wire.output, readable: false, writable: true }).on('error', die)
const send = frameWriter((bytes) => output.write(bytes))
const cells = new Map<number, RunningCell>()

const runner: Api<Control['runner']> = {
  startCell(spec) {
    const link: CellLink = {
      send: (channel, text) => send({ kind: frameKinds.message, cell: spec.id, channel, text }),
      ask: (channel, text) => send({ kind: frameKinds.question, cell: spec.id, channel, text }),
      ended(reason, isFatal) {
        if (cells.has(spec.id)) supervisor.cellEnded(spec.id, reason)
        if (isFatal) setImmediate(() => output.end(die))
        else runner.stopCell(spec.id)
      },
    }
    try {
      cells.set(spec.id, spec.kind === 'isolate' ? startIsolate(spec, link) : startWorker(spec, link, envOf(spec)))
    } catch (error) {
      supervisor.cellEnded(spec.id, `it could not be started: ${(error as Error).message}`)
    }
  },
  stopCell(id) {
    const cell = cells.get(id)
    cells.delete(id)
    cell?.stop()
  },
  functionOf: async (body) => (await import('./strip-types.ts')).functionOf(body),
  usage: async () => Array.from(cells, ([id, cell]) => ({ cell: id, ...cell.usage() })),
}

const peer = new Peer({
  send: (text) => send({ kind: frameKinds.message, cell: 0, channel: 0, text }),
  serve: (_target, method) => served(control.runner, runner, method),
  defer: process.nextTick,
  report: console.error,
})
const supervisor = peer.remote<Control['runnerHost']>('runnerHost', control.runnerHost)

let proxyEnv: Promise<Record<string, string>> | undefined

function envOf({ env, proxied }: CellSpec): Awaitable<NodeJS.ProcessEnv> {
  const own = { ...process.env, ...env }
  if (!proxied) return own
  proxyEnv ??= import('./tunnel.ts').then(({ startProxy }) => startProxy(supervisor))
  return proxyEnv.then((variables) => ({ ...own, ...variables }))
}

const decoder = new FrameDecoder()
input.on('data', (chunk: Buffer) => {
  // Entering a cell costs more than a message does, so each gets all of its messages at once.
  const deliveries = new Map<number, Delivery[]>()
  for (const { kind, cell, channel, text } of decoder.push(chunk)) {
    if (cell === 0) peer.receive(text)
    else if (kind === frameKinds.answer) cells.get(cell)?.answer(text)
    else if (deliveries.has(cell)) deliveries.get(cell)!.push([channel, text])
    else deliveries.set(cell, [[channel, text]])
  }
  for (const [cell, messages] of deliveries) cells.get(cell)?.deliver(messages)
})
