// Following a session's log. A follower is only a position in it, so it cannot miss or repeat an event, and one that
// reads slowly holds up nothing. The same loop serves an open session, a stored one and one that another process writes.
import { statSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import type { AssistantChunk } from '../../sdk/contracts/llm.ts'
import type { SessionEvent } from '../../sdk/contracts/sessions.ts'
import type { LogPage } from '../../sdk/contracts/web-app-views.ts'
import { UserError } from '../errors.ts'
import type { Harness } from '../harness.ts'
import { asLive, type LiveSession } from '../services/sessions/index.ts'
import { logFile, readEvents, resolveId } from '../services/sessions/store.ts'
import { Changes } from './changes.ts'

const pageCharacters = 512 * 1024
const pollMs = 1000
/** A screen is not redrawn more often than this. */
const frameMs = 16

export class Logs {
  readonly #home: string
  readonly #open = new Map<string, LiveSession>()
  readonly #followers = new Map<Changes, string>()

  constructor(home: string) {
    this.#home = home
  }

  serve({ ctx }: Harness): void {
    ctx.on('session/created', (session) => void this.#open.set(session.id, asLive(session)))
    ctx.on('session/disposed', ({ id }) => void this.#open.delete(id))
    ctx.on('session/event', ({ id }) => {
      for (const [changes, followed] of this.#followers) if (followed === id) changes.announce()
    })
  }

  events(id: string): readonly SessionEvent[] {
    return this.#open.get(id)?.events ?? readEvents(logFile(this.#home, resolveId(this.#home, id)))
  }

  async *follow(prefix: string, from: number, signal: AbortSignal): AsyncGenerator<LogPage> {
    const id = resolveId(this.#home, prefix)
    const changes = new Changes()
    let storedBytes: number | undefined
    let next = from
    this.#followers.set(changes, id)
    try {
      for (let isFirst = true; !signal.aborted; isFirst = false) {
        const { revision } = changes
        const bytes = this.#open.has(id) ? undefined : sizeOf(logFile(this.#home, id))
        const events = bytes === undefined || bytes !== storedBytes ? this.events(id) : []
        storedBytes = bytes
        if (isFirst && next >= events.length) yield { events: [], next, isCaughtUp: true }
        while (next < events.length) {
          const page = pageOf(events, next)
          next = page.next
          yield page
        }
        await changes.after(revision, pollMs, signal)
        await sleep(frameMs)
      }
    } finally {
      this.#followers.delete(changes)
    }
  }
}

function sizeOf(log: string): number {
  const stats = statSync(log, { throwIfNoEntry: false })
  if (stats) return stats.size
  throw new UserError('This session has been deleted.')
}

function pageOf(events: readonly SessionEvent[], from: number): LogPage {
  let settled = events.length
  while (settled > from && events[settled - 1]!.type !== 'assistant/message') settled--
  const page: SessionEvent[] = []
  let next = from
  for (let size = 0; next < events.length && size < pageCharacters; next++) {
    if (next < settled && isInnerChunk(events, next)) continue
    page.push(events[next]!)
    size += JSON.stringify(events[next]).length
  }
  return { events: page, next, isCaughtUp: next === events.length }
}

/** The reply's message repeats these. Its first chunk gives the time to the first token, and its last the ending. */
function isInnerChunk(events: readonly SessionEvent[], seq: number): boolean {
  const isChunk = (at: number): boolean => events[at]?.type === 'assistant/chunk'
  return isChunk(seq) && isChunk(seq - 1) && (events[seq]!.data as AssistantChunk).chunk?.type !== 'finish'
}
