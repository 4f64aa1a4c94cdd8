// A worker thread confines nothing. One that holds a stranger's code has its runner, and that runner's sandbox, to itself.
import { join } from 'node:path'
import { MessageChannel, Worker, type MessagePort } from 'node:worker_threads'
import { wrap } from 'comlink'
import nodeEndpoint from 'comlink/dist/esm/node-adapter.mjs'
import type { Awaitable } from '../../sdk/contracts/define.ts'
import type { WorkerControl, WorkerData, WorkerPost } from '../guest/worker-link.ts'
import type { CellSpec } from '../wire/control.ts'
import { BusyClock } from './busy-clock.ts'
import type { CellLink, RunningCell } from './cell.ts'

const outOfMemory = 'its heap filled the room that the limit runnerMemoryMb leaves it'

interface Thread {
  worker: Worker
  messages: MessagePort
  answers: MessagePort
  answered: Int32Array
}

/** By the built-in that each is loading. One under `undefined` will take any plugin. */
const prepared = new Map<string | undefined, Thread>()

export function prepareWorker(file: string | undefined): void {
  prepared.set(file, createThread(file))
}

function takeThread(file: string | undefined): Thread {
  const key = prepared.has(file) ? file : undefined
  const thread = prepared.get(key) ?? createThread()
  prepared.delete(key)
  return thread
}

function createThread(preload?: string): Thread {
  const messages = new MessageChannel()
  const answers = new MessageChannel()
  const answered = new Int32Array(new SharedArrayBuffer(4))
  const worker = new Worker(join(import.meta.dirname, '..', 'guest', 'worker.js'), {
    workerData: { messages: messages.port2, answers: answers.port2, answered, preload } satisfies WorkerData,
    transferList: [messages.port2, answers.port2],
    // The runner's own output is the wire.
    stdout: true,
    stderr: true,
    // Node loses track of a descriptor that a socket took over, and would close its next owner's when the worker ends.
    trackUnmanagedFds: false,
  })
  return { worker, messages: messages.port1, answers: answers.port1, answered }
}

export function startWorker(spec: CellSpec, link: CellLink, env: Awaitable<NodeJS.ProcessEnv>): RunningCell {
  const { worker, messages, answers, answered } = takeThread(spec.file)
  const usage = { cpuMs: 0, heapBytes: 0 }
  const clock = new BusyClock()
  let isMeasuring = false

  worker.on('error', (error: NodeJS.ErrnoException) =>
    // In a container V8 sizes a heap by the container's memory, and may give up between two of the supervisor's polls.
    link.ended(error?.code === 'ERR_WORKER_OUT_OF_MEMORY' ? outOfMemory : `it failed: ${error?.message}`),
  )
  worker.on('exit', (code) => link.ended(`it exited with code ${code}`))
  worker.stdout.resume()
  worker.stderr.resume()
  messages.on('message', ([channel, text, isQuestion]: WorkerPost) =>
    isQuestion ? clock.serve(() => link.ask(channel, text)) : link.send(channel, text),
  )
  // The runner only calls the worker: nothing is exposed to it.
  const control = wrap<WorkerControl>(nodeEndpoint(worker))
  const load = (variables: NodeJS.ProcessEnv): Promise<void> => control.load(spec, variables)
  // At once if it can be: the worker then loads while this thread makes the isolates that were asked for with it.
  const loading = env instanceof Promise ? env.then(load) : load(env)
  loading.catch((error: Error) => link.ended(`it could not be started: ${error.message}`))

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
      return { ...usage, busyMs: clock.read(usage.cpuMs) }
    },
    stop() {
      messages.close()
      answers.close()
      void worker.terminate()
    },
  }
}
