// The supervisor's end of a courier. Its answers describe files that a hostile program wrote, so each is bounded.
import { createHash } from 'node:crypto'
import { appendFileSync, writeFileSync } from 'node:fs'
import type { Readable, Writable } from 'node:stream'
import { receive, send } from '../../../isolates/courier/messages.ts'
import type { Request } from '../../../isolates/courier/messages.ts'
import { hasContent, readContent } from '../../../isolates/courier/tree.ts'
import type { Listing, Stamp, Tree } from '../../../isolates/courier/tree.ts'

export const transferLimits = {
  /** In one tree. */
  entries: 500_000,
  /** All the paths and stamps of one tree. */
  listingLength: 2 ** 27,
  /** What comes back from one tree at one time. */
  bytes: 2 * 2 ** 30,
  pathLength: 4096,
  /** For each message. A first listing reads every file. */
  answerMs: 5 * 60 * 1000,
}

const pathsPerRequest = 100

export class Courier {
  readonly #input: Writable
  readonly #output: Readable
  readonly #answers: AsyncGenerator<unknown, void>
  readonly #limits: typeof transferLimits

  constructor({ input, output }: { input: Writable; output: Readable }, limits = transferLimits) {
    this.#input = input.on('error', () => {})
    this.#output = output.on('error', () => {})
    this.#answers = receive(output)
    this.#limits = limits
  }

  tell(request: Request): Promise<void> {
    return this.#inTime(send(this.#input, request))
  }

  /** Resolves once all that it was told has been done. */
  async confirm(): Promise<void> {
    await this.tell({ do: 'confirm' })
    const failure = await this.#answer()
    if (failure !== null) throw new Error(`a file could not be copied in: ${JSON.stringify(failure)}`)
  }

  /** Copies an entry there. Gives the stamp of what was sent, which is later than `stamp` if the file has changed. */
  async put(source: string, path: string, stamp: Stamp): Promise<Stamp> {
    await this.tell({ do: 'make', path, stamp: hasContent(stamp) ? 'file' : stamp })
    if (!hasContent(stamp)) return stamp
    const append = (chunk: Buffer): Promise<void> => this.tell({ do: 'append', path, data: chunk.toString('base64') })
    const sent = await readContent(source, append).catch(async (error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw error
      // Gone since it was listed. An empty file stands there until the next exchange removes it.
      return `file ${createHash('sha256').digest('base64url')}`
    })
    if (sent.startsWith('program ')) await this.tell({ do: 'allowRunning', path })
    return sent
  }

  async list(tree: Tree): Promise<Listing> {
    const { entries, listingLength, pathLength } = this.#limits
    await this.tell({ do: 'list', tree })
    const listing: Listing = new Map()
    for (let entry, length = 0; (entry = await this.#answer()) !== null;) {
      const [path, stamp] = Array.isArray(entry) ? (entry as unknown[]) : []
      if (typeof path !== 'string' || typeof stamp !== 'string' || path.length > pathLength || listing.has(path)) {
        throw this.#hangUp(`its files could not be listed: ${JSON.stringify(entry).slice(0, 200)}`)
      }
      listing.set(path, stamp)
      length += path.length + stamp.length
      if (listing.size > entries) throw this.#hangUp(`it has more than the limit of ${entries} files`)
      if (length > listingLength) throw this.#hangUp('the names of its files are too long')
    }
    return listing
  }

  /** Writes each file to its `destination`. Gives the stamp of what arrived, or undefined if it could not be read. */
  async fetch(files: { path: string; destination: string }[]): Promise<(Stamp | undefined)[]> {
    const stamps: (Stamp | undefined)[] = []
    let bytes = 0
    for (let first = 0; first < files.length; first += pathsPerRequest) {
      const batch = files.slice(first, first + pathsPerRequest)
      await this.tell({ do: 'read', paths: batch.map(({ path }) => path) })
      for (const { destination } of batch) {
        writeFileSync(destination, '', { flag: 'wx' })
        const digest = createHash('sha256')
        let answer
        while (typeof (answer = await this.#answer()) === 'string') {
          const chunk = Buffer.from(answer, 'base64')
          bytes += chunk.length || 1
          if (bytes > this.#limits.bytes)
            throw this.#hangUp(`its changes pass the limit of ${this.#limits.bytes} bytes`)
          appendFileSync(destination, chunk)
          digest.update(chunk)
        }
        const kind = /^(file|program) /.exec(String((answer as { stamp?: unknown } | null)?.stamp))?.[0]
        stamps.push(kind && kind + digest.digest('base64url'))
      }
    }
    return stamps
  }

  async #answer(): Promise<unknown> {
    const { value, done } = await this.#inTime(this.#answers.next())
    if (done) throw new Error('the connection has ended')
    return value
  }

  #inTime<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(this.#hangUp('it has stopped answering')), this.#limits.answerMs)
      work.then(resolve, reject).finally(() => clearTimeout(timer))
    })
  }

  /** After an answer that was cut short, nothing more can be understood. The courier then ends its sandbox. */
  #hangUp(reason: string): Error {
    this.#input.end()
    this.#output.destroy()
    return new Error(reason)
  }
}
