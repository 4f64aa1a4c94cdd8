// A session as one plugin holds it. The contract's permissions are checked before any of this runs.
import { fixedLimits } from '../../../sdk/limits.ts'
import type { Session } from '../../../sdk/contracts/sessions.ts'
import { latestContexts } from '../../../sdk/contexts.ts'
import type { Caller } from '../caller.ts'
import type { LiveSession } from './live-session.ts'
import { headerFor } from './names.ts'

export const annotationLimits = fixedLimits.sessionEvents
const pageCharacters = 1024 * 1024

const namespaced = /^[A-Za-z0-9@][\w.-]*(\/[\w.:-]+)+$/
const coreNamespace = /^(agent|approval|assistant|command|history|llm|request|sandbox|session|step|tool|turn|user)\//i
/** From a built-in these are Cordon's own words, so they have no `source`. Readers show only such a to-do list. */
const builtinsEvents = ['llm/retry', 'todo/write']

/** The items from `start` on that make a message of modest size: at least one, if there is one. */
export function page<T>(items: readonly T[], start: number): T[] {
  let end = start
  for (let size = 0; end < items.length && size < pageCharacters; end++) size += JSON.stringify(items[end]).length
  return items.slice(start, end)
}

/** `annotated` counts the bytes that each plugin has added since the session was opened. */
export function viewOf(session: LiveSession, caller: Caller, annotated: Map<string, number>): Session {
  const source = caller.principal.name
  const header = headerFor(caller, session.header)
  return {
    id: header.id,
    header,
    get seq() {
      return session.events.length
    },
    get events() {
      return session.events.slice()
    },
    eventsFrom: (seq) => page(session.events, seq),
    deriveMessages: () => session.deriveMessages().slice(),
    async readHistory(start) {
      const { revision, messages } = session.history
      return { revision, length: messages.length, messages: page(messages, start) }
    },
    readContexts: async () => latestContexts(session.deriveMessages()),
    async replaceHistory(replacement) {
      session.history.check(replacement)
      session.append('history/replace', replacement, { source })
    },
    append(type, data = null) {
      const isBuiltinsOwn = builtinsEvents.includes(type) && caller.principal.kind === 'builtin'
      if (!namespaced.test(type) || (coreNamespace.test(type) && !isBuiltinsOwn)) {
        throw new Error(
          `A plugin's event type needs a namespace of its own, as in "my-plugin/note"; "${type}" has none.`,
        )
      }
      const bytes = Buffer.byteLength(JSON.stringify({ type, data, source }))
      const total = (annotated.get(source) ?? 0) + bytes
      if (bytes > annotationLimits.eventBytes || total > annotationLimits.pluginBytes) {
        const limits = `${annotationLimits.eventBytes} bytes each and ${annotationLimits.pluginBytes} in all`
        throw new Error(`A plugin's session events may take ${limits}. Keep larger data in its storage.`)
      }
      annotated.set(source, total)
      return session.append(type, data, { ...(!isBuiltinsOwn && { source }), ignorable: true })
    },
    record: (events) => session.record(events),
  }
}
