// A worker thread confines nothing. One that holds a stranger's code has its runner, and that runner's sandbox, to itself.
import { join } from 'node:path'
import { MessageChannel, Worker, type MessagePort } from 'node:worker_threads'
import { wrap } from 'comlink'
import nodeEndpoint from 'comlink/dist/esm/node-adapter.mjs'
import type { WorkerControl, WorkerData, WorkerPost } from '../guest/worker-link.ts'
import type { CellSpec } from '../wire/control.ts'
import type { CellLink, RunningCell } from './cell.ts'

interface Thread {
  worker: Worker
  messages: MessagePort
  answers: MessagePort
  answered: Int32Array
}

let prepared: Thread | undefined

export function prepareWorker(): void {
  prepared = createThread()
}

function createThread(): Thread {
  const messages = new MessageChannel()
  const answers = new MessageChannel()
  const answered = new Int32Array(new SharedArrayBuffer(4))
  const worker = new Worker(join(import.meta.dirname, '..', 'guest', 'worker.js'), {
    workerData: { messages: messages.port2, answers: answers.port2, answered } satisfies WorkerData,
    transferList: [messages.port2, answers.port2],
    // The runner's own output is the wire.
    stdout: true,
    stderr: true,
    // Node loses track of a descriptor that a socket took over, and would close its next owner's when the worker ends.
    trackUnmanagedFds: false,
  })
  return { worker, messages: messages.port1, answers: answers.port1, answered }
}

export function startWorker(spec: CellSpec, link: CellLink, env: Promise<NodeJS.ProcessEnv>): RunningCell {
  const { worker, messages, answers, answered } = prepared ?? createThread()
  prepared = undefined
  const usage = { cpuMs: 0, heapBytes: 0 }
  let isMeasuring = false

  worker.on('error', (error: Error) => link.ended(`it failed: ${error?.message}`))
  worker.on('exit', (code) => link.ended(`it exited with code ${code}`))
  worker.stdout.resume()
  worker.stderr.resume()
  messages.on('message', ([channel, text, isQuestion]: WorkerPost) => link[isQuestion ? 'ask' : 'send'](channel, text))
  // The runner only calls the worker: nothing is exposed to it.
  const control = wrap<WorkerControl>(nodeEndpoint(worker))
  env
    .then((variables) => control.load(spec, variables))
    .catch((error: Error) => link.ended(`it could not be started: ${error.message}`))

  async function measure(): Promise<void> {
    isMeasuring = true
    const [cpu, heap] = await Promise.all([worker.cpuUsage(), worker.getHeapStatistics()])
    usage.cpuMs = (cpu.user + cpu.system) / 1000
    usage.heapBytes = heap.used_heap_size + heap.external_memory
    isMeasuring = false
  }

  return {
    deliver: (deliveries) => messages.postMessage(deliveries),
    answer(text) {
      answers.postMessage(text)
      Atomics.store(answered, 0, 1)
      Atomics.notify(answered, 0)
    },
    usage() {
      // It fails only while the worker is starting or ending.
      if (!isMeasuring) measure().catch(() => (isMeasuring = false))
      return usage
    },
    stop() {
      messages.close()
      answers.close()
      void worker.terminate()
    },
  }
}
