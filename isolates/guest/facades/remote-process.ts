// Turns the event stream of a process in the sandbox into state that a plugin can read at once.
import type { Readable } from 'node:stream'
import type { CollectedOutput, OutputName, OutputReader } from '../../../sdk/contracts/subprocess.ts'
import type { ProcessEvent, ProcessOutcome } from '../../../sdk/contracts/subprocess.ts'

/** The latest text of one stream. Offsets count the characters that have arrived. */
export class TextTail implements OutputReader {
  #text = ''
  #end = 0
  /** A read from before this offset spans text that the provider left out. */
  #wholeFrom = 0
  #spillPath: string | undefined
  readonly #maxChars: number

  constructor(maxChars: number) {
    this.#maxChars = maxChars
  }

  add({ text, truncated, spillPath }: CollectedOutput): void {
    const joined = this.#text + text
    this.#text = joined.slice(Math.max(0, joined.length - this.#maxChars))
    this.#end += text.length
    if (truncated) this.#wholeFrom = this.#end
    this.#spillPath = spillPath
  }

  readFrom(offset: number): ReturnType<OutputReader['readFrom']> {
    const start = this.#end - this.#text.length
    return {
      text: this.#text.slice(Math.max(0, offset - start)).toWellFormed(),
      nextOffset: this.#end,
      lossy: offset < Math.max(start, this.#wholeFrom),
      spillPath: this.#spillPath,
    }
  }
}

const unreadBytes = 1024 * 1024

/** A stream that makes its writer wait while too much is unread. */
export class OutputPipe {
  readonly readable: Readable
  #released = false
  #resume = (): void => {}

  constructor() {
    const { Readable } = nodeStreams()
    this.readable = new Readable({ highWaterMark: unreadBytes, read: () => this.#resume() })
    this.readable.on('close', () => this.release())
  }

  async write(data: Uint8Array): Promise<void> {
    if (this.readable.destroyed || this.readable.push(data) || this.#released) return
    await new Promise<void>((resolve) => (this.#resume = resolve))
  }

  /** Stops waiting for the reader. The news of a process's end comes behind its output, read or not. */
  release(): void {
    this.#released = true
    this.#resume()
  }

  /** Resolves once a listener for data has had all of it. */
  close(): Promise<void> {
    this.readable.push(null)
    return new Promise((resolve) => setImmediate(resolve))
  }
}

export function nodeStreams(): typeof import('node:stream') {
  const streams = globalThis.process?.getBuiltinModule?.('node:stream')
  if (!streams) throw new Error('A pipe is a Node stream, which an isolate lacks. Import node:stream to get a worker.')
  return streams
}

export interface Sinks {
  tails: Partial<Record<OutputName, TextTail>>
  pipes?: Partial<Record<OutputName, OutputPipe>>
}

export interface RemoteProcess {
  pid: number
  /** Never settles if the process could not be started; `done` says why. */
  id: Promise<string>
  done: Promise<ProcessOutcome>
}

export function followProcess(events: AsyncIterable<ProcessEvent>, { tails, pipes }: Sinks): RemoteProcess {
  const id = Promise.withResolvers<string>()
  const follow = async (): Promise<ProcessOutcome> => {
    for await (const event of events) {
      if (event.type === 'exited') return { exitCode: event.exitCode, signal: event.signal }
      if (event.type === 'text') tails[event.stream]?.add(event)
      else if (event.type === 'bytes') await pipes?.[event.stream]?.write(event.data)
      else {
        remote.pid = event.pid
        id.resolve(event.id)
      }
    }
    throw new Error('The sandbox stopped before the process ended.')
  }
  const remote: RemoteProcess = { pid: -1, id: id.promise, done: follow() }
  return remote
}
