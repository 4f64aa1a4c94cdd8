// The only file that knows isolated-vm. The runner enters an isolate only asynchronously, so no plugin can block it.
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import type Ivm from 'isolated-vm'
import { libraryNames, type LibraryName } from '../globals/bridge.ts'
import type { CellSpec } from '../wire/control.ts'
import { BusyClock } from './busy-clock.ts'
import type { CellLink, Delivery, RunningCell } from './cell.ts'
import { callNative } from './natives.ts'

const dist = join(import.meta.dirname, '..')

/**
 * Runs before any other code, and keeps isolated-vm's own objects in its closure: a plugin that held one could reach
 * the runner through it. The plugin sees plain functions that take and give copies.
 */
const bootstrap = `
  'use strict'
  const block = Function.prototype.call.bind($1.applySyncPromise, $1)
  globalThis.__cordonRunner = {
    post: (kind, number, text) => $0(\`\${kind}\`, +number, \`\${text}\`),
    ask: (channel, text) => block(undefined, [+channel, \`\${text}\`]),
    call: (name, args) => $2(\`\${name}\`, args),
  }`

const copied = { arguments: { copy: true } } as const

let ivm: typeof Ivm
const guests: Record<string, Guest> = {}

interface Guest {
  source: string
  cachedData?: Ivm.ExternalCopy<ArrayBuffer>
}

/** The build leaves a code cache for the runtime of plugins. That of programs is small, and the first one makes its own. */
function readGuest(name: 'isolate' | 'program'): Guest {
  const read = (extension: string): Buffer => readFileSync(join(dist, 'guest', `${name}.${extension}`))
  const cachedData = name === 'isolate' ? new ivm.ExternalCopy(new Uint8Array(read('cache')).buffer) : undefined
  return { source: read('js').toString(), cachedData }
}

export function startIsolate(spec: CellSpec, link: CellLink): RunningCell {
  ivm ??= createRequire(import.meta.url)('isolated-vm')
  const guestName = spec.isProgram ? 'program' : 'isolate'
  const guest = (guests[guestName] ??= readGuest(guestName))
  const memoryLimit = `it passed the limit cellMemoryMb (${spec.memoryMb})`
  const isolate = new ivm.Isolate({
    memoryLimit: spec.memoryMb,
    onCatastrophicError: () => link.ended(memoryLimit, true),
    onUnhandledRejection: (reason) => enter('rejection', String(reason)),
  })
  const timers = new Map<number, NodeJS.Timeout>()
  const clock = new BusyClock()
  let answer: ((text: string) => void) | undefined
  let heapBytes = 0
  let isMeasuring = false

  /** It does not wait for the call to return, which would cost a second trip. `usage` notices an isolate that has died. */
  function enter(kind: string, value: number | string | Delivery[]): void {
    const send = (receive: Ivm.Reference): void =>
      isolate.isDisposed ? link.ended(memoryLimit) : receive.applyIgnored(undefined, [kind, value], copied)
    entry.then(send).catch(() => {})
  }

  function post(kind: string, number: number, text: string): void {
    if (isolate.isDisposed) return
    if (kind === 'message') return isWithinLimit(text) ? link.send(number >>> 0, text) : undefined
    clearTimeout(timers.get(number))
    timers.delete(number)
    if (kind !== 'setTimer') return
    if (timers.size >= spec.timers) return link.ended(`it passed the limit timers (${spec.timers})`)
    const fire = (): void => {
      timers.delete(number)
      enter('timer', number)
    }
    timers.set(number, setTimeout(fire, Math.min(Number(text) || 0, 2 ** 31 - 1)))
  }

  /** Checked here too, so that one cell's fault does not cost its neighbours their runner. */
  function isWithinLimit(text: string): boolean {
    if (text.length * 3 <= spec.frameBytes || Buffer.byteLength(text) <= spec.frameBytes) return true
    link.ended(`it sent a message over the limit frameBytes (${spec.frameBytes})`)
    return false
  }

  const ask = (channel: number, text: string): Promise<string> =>
    new Promise((resolve) => {
      answer = resolve
      if (isolate.isDisposed || !isWithinLimit(text)) resolve('')
      else clock.serve(() => link.ask(channel >>> 0, text))
    })

  async function boot(): Promise<Ivm.Reference> {
    const context = await isolate.createContext()
    const timedCall: typeof call = (name, args) => clock.serve(() => call(name, args))
    const callbacks = [new ivm.Callback(post, { ignored: true }), new ivm.Reference(ask), new ivm.Callback(timedCall)]
    await context.evalClosure(bootstrap, callbacks)
    const { source, cachedData } = guest
    const options = { filename: 'cordon:guest', cachedData, produceCachedData: !cachedData }
    const script = await isolate.compileScript(source, options)
    guest.cachedData ??= (script as Ivm.CachedDataResult).cachedData
    const receive = await script.run(context, { reference: true, release: true })
    if (!spec.isProgram) receive.applyIgnored(undefined, ['load', spec.code ?? readFileSync(spec.file!, 'utf8')])
    return receive
  }
  const entry = boot()
  entry.catch((error: Error) => link.ended(`it could not be started: ${error.message}`))

  return {
    deliver: (messages) => enter('messages', messages),
    answer: (text) => answer?.(text),
    usage() {
      if (isolate.isDisposed) link.ended(memoryLimit)
      else if (!isMeasuring) {
        isMeasuring = true
        isolate.getHeapStatistics().then(
          (heap) => void ([heapBytes, isMeasuring] = [heap.used_heap_size + heap.externally_allocated_size, false]),
          () => {},
        )
      }
      const cpuMs = isolate.isDisposed ? 0 : Number(isolate.cpuTime) / 1e6
      return { cpuMs, busyMs: clock.read(cpuMs), heapBytes }
    },
    stop() {
      for (const timer of timers.values()) clearTimeout(timer)
      if (!isolate.isDisposed) isolate.dispose()
      // A thread that waits for an answer would otherwise never end.
      answer?.('')
    },
  }
}

function call(name: string, args: unknown[]): unknown {
  if (name !== 'library') return callNative(name, args)
  if (!libraryNames.includes(args[0] as LibraryName)) throw new TypeError('There is no such library')
  return readFileSync(join(dist, 'libraries', `${args[0]}.js`), 'utf8')
}
