// What the supervisor and a courier say to each other: one JSON value on each line.
import type { Readable, Writable } from 'node:stream'
import { chunkBytes } from './tree.ts'
import type { Stamp, Tree } from './tree.ts'

/** Where a courier sees every tree. */
export const volume = '/volume'
/** The folder in the volume where a file named `stop` ends the sandbox. The sandbox sees it read-only. */
export const signalsFolder = 'signals'

/** A courier that hears nothing for this long takes the supervisor for dead. */
export const silenceMs: number = 10 * 60 * 1000

export type Request =
  | { do: 'make'; path: string; stamp: Stamp }
  | { do: 'append'; path: string; data: string }
  | { do: 'allowRunning' | 'remove'; path: string }
  /** Ends the sandbox, or else the courier alone, or nothing. */
  | { do: 'stop' | 'leave' | 'stay' }
  /** Is answered by `[path, stamp]` for each entry, and then null. */
  | { do: 'list'; tree: Tree }
  /** Is answered for each path by its chunks and then `{ stamp }`. */
  | { do: 'read'; paths: string[] }
  /** Is answered by null, or by the first failure since the last time. */
  | { do: 'confirm' }

const maxLineLength = 2 * chunkBytes

export function send(stream: Writable, message: unknown): Promise<void> {
  return new Promise((resolve, reject) => {
    const hasRoom = stream.write(`${JSON.stringify(message)}\n`, (error) => (error ? reject(error) : resolve()))
    if (hasRoom) resolve()
  })
}

export async function* receive(stream: Readable): AsyncGenerator<unknown, void> {
  let unfinished = ''
  for await (const text of stream.setEncoding('utf8') as AsyncIterable<string>) {
    const lines = (unfinished + text).split('\n')
    unfinished = lines.pop()!
    if (unfinished.length > maxLineLength) throw new Error('a message of the transfer is too long')
    for (const line of lines) yield JSON.parse(line)
  }
}
