// The stored sessions as the web app lists, searches and exports them.
import { closeSync, openSync, readSync } from 'node:fs'
import { join } from 'node:path'
import { setImmediate as breathe } from 'node:timers/promises'
import type { ModelRequest } from '../../sdk/contracts/llm.ts'
import type { Message } from '../../sdk/contracts/messages.ts'
import type { SessionEvent } from '../../sdk/contracts/sessions.ts'
import type { SearchHit } from '../../sdk/contracts/web-app-views.ts'
import { textOf } from '../../sdk/messages.ts'
import { UserError } from '../errors.ts'
import { readIfPresent, writePrivateFile } from '../files/private-file.ts'
import { requestsOf } from '../services/llm/index.ts'
import { parseLog } from '../services/sessions/format.ts'
import { listSessions, logFile, readBytes, readLog, resolveId } from '../services/sessions/store.ts'
import { sessionDirectory, type StoredSession } from '../services/sessions/store.ts'
import { asMarkdown, entriesOf } from '../services/sessions/transcript.ts'
import { oneLine } from '../terminal-text.ts'

/** What the user chose for a session, beside its log. */
export interface Choices {
  title?: string
  policy?: string
  model?: string
}

export const maxTitleLength = 100
const maxListed = 500
const maxHits = 50
const titleSearchBytes = 128 * 1024
/** The first message is nearly always among these, and the first paint waits for every listed session's title. */
const usualOpeningEvents = 8
const rescanMs = 2000

export class Library {
  readonly #home: string
  readonly #choices = new Map<string, Choices>()
  readonly #openings = new Map<string, { bytes: number; title?: string }>()
  #stored: StoredSession[] = []
  #scan: { at: number; sessions: StoredSession[] } | undefined

  constructor(home: string) {
    this.#home = home
  }

  /** The newest, without subagents'. What another process adds shows within `rescanMs`. */
  list(): StoredSession[] {
    if (!this.#scan || performance.now() - this.#scan.at > rescanMs) {
      this.#scan = { at: performance.now(), sessions: this.#all().slice(0, maxListed) }
    }
    return this.#scan.sessions
  }

  rescan(): void {
    this.#scan = undefined
  }

  /** Throws if the file is damaged, since it may have named a stricter policy. */
  choices(id: string): Choices {
    if (!this.#choices.has(id)) {
      const file = this.#choicesFile(id)
      try {
        this.#choices.set(id, { ...JSON.parse(readIfPresent(file) ?? '{}') })
      } catch (cause) {
        throw new UserError(`${file} is damaged. Delete it, and choose the session's policy again.`, undefined, {
          cause,
        })
      }
    }
    return this.#choices.get(id)!
  }

  async choose(id: string, changes: Choices): Promise<void> {
    const choices = { ...this.choices(id), ...changes }
    await writePrivateFile(this.#choicesFile(id), `${JSON.stringify(choices)}\n`)
    this.#choices.set(id, choices)
  }

  /** For showing only. */
  describe({ header: { id }, bytes }: StoredSession): Choices & { title: string } {
    try {
      const choices = this.choices(id)
      const known = this.#openings.get(id)
      if (!choices.title && !known?.title && known?.bytes !== bytes) {
        this.#openings.set(id, { bytes, title: openingOf(logFile(this.#home, id)) })
      }
      return { ...choices, title: choices.title || this.#openings.get(id)?.title || 'Untitled session' }
    } catch {
      return { title: 'Unreadable session' }
    }
  }

  async search(text: string, signal: AbortSignal): Promise<SearchHit[]> {
    const pattern = new RegExp(RegExp.escape(text), 'iu')
    const hits: SearchHit[] = []
    for (const stored of this.#all()) {
      const { title } = this.describe(stored)
      const excerpt = this.#excerpt(stored.header.id, pattern) ?? (pattern.test(title) ? '' : undefined)
      if (excerpt !== undefined && hits.push({ session: stored.header.id, title, excerpt }) === maxHits) break
      await breathe(undefined, { signal })
    }
    return hits
  }

  *export(id: string, format: 'markdown' | 'jsonl'): Generator<string> {
    const { header, events } = readLog(logFile(this.#home, resolveId(this.#home, id)))
    const records = [header, ...events].values().map((record) => JSON.stringify(record))
    for (const line of format === 'jsonl' ? records : asMarkdown(header, events)) yield `${line}\n`
  }

  #all(): StoredSession[] {
    this.#stored = listSessions(this.#home, () => {}, this.#stored)
    return this.#stored.filter(({ header }) => !header.delegationDepth)
  }

  #choicesFile(id: string): string {
    return join(sessionDirectory(this.#home, id), 'web.json')
  }

  #excerpt(id: string, pattern: RegExp): string | undefined {
    try {
      for (const { text } of entriesOf(parseLog(readBytes(logFile(this.#home, id)), id).events)) {
        const index = text.search(pattern)
        if (index >= 0) return oneLine(text.slice(Math.max(0, index - 24), index + 100))
      }
    } catch {
      // Opening the session says what is wrong with it.
    }
    return undefined
  }
}

/** The start of the user's first message. */
function openingOf(file: string): string | undefined {
  const buffer = Buffer.allocUnsafe(titleSearchBytes)
  const descriptor = openSync(file, 'r')
  try {
    const bytes = buffer.subarray(0, readSync(descriptor, buffer))
    const among = (limit?: number): Message | undefined =>
      parseLog(bytes, file, limit)
        .events.flatMap(({ type, data }) => (type === 'user/message' ? (data as Message) : []))
        .find(({ source }) => source.kind === 'user')
    const first = among(usualOpeningEvents) ?? among()
    return first && oneLine(textOf(first.content), maxTitleLength)
  } finally {
    closeSync(descriptor)
  }
}

export function requestAt(events: readonly SessionEvent[], seq: number): ModelRequest {
  if (events[seq]?.type !== 'request/sent') throw new UserError(`Event ${seq} is not a request.`)
  const earlier = events.slice(0, seq).filter(({ type }) => type !== 'request/sent')
  const [request] = requestsOf([...earlier, events[seq]])
  return request!
}
