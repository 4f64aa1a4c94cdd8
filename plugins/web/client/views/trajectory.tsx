import { ChartGantt, X } from 'lucide-preact'
import type { VNode } from 'preact'
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks'
import { call } from '../api.ts'
import { asRecord, asText, counted, dateTime, duration } from '../format.ts'
import { useLoaded } from '../hooks.ts'
import type { Log } from '../log/follow.ts'
import { lanes, wordsOf, type Span } from '../log/trajectory.ts'
import { Empty, Facts, Fold, IconButton, SearchBox, Text, Waiting } from '../parts/basics.tsx'
import { Code } from '../parts/markdown.tsx'

const rowPx = 32
/** The time between two events counts for no more than this, unless work was under way. */
const maxGapMs = 50
const timelineWidth = 1000

export function TrajectoryView({ session, log }: { session: string; log: Log }): VNode {
  const { spans } = log.trajectory
  const [query, setQuery] = useState('')
  const [selected, select] = useState<Span>()
  const shown = useMemo(() => {
    const wanted = query.trim().toLowerCase()
    return spans.filter(({ name, text }) => !wanted || `${name} ${text}`.toLowerCase().includes(wanted))
  }, [query, log.next])
  if (spans.length === 0) return <Empty icon={ChartGantt} title="No events yet" />
  return (
    <div class="split">
      <div class="stage">
        <Timeline spans={spans} shown={shown} selected={selected} onSelect={select} />
        <div class="toolbar">
          <SearchBox label="Search events" value={query} onChange={setQuery} />
          <span class="faint">{counted(shown.length, 'event')}</span>
        </div>
        <Rows spans={shown} selected={selected} onSelect={select} />
      </div>
      {selected && (
        <Detail key={selected.event.seq} session={session} span={selected} onClose={() => select(undefined)} />
      )}
    </div>
  )
}

interface Selection {
  spans: Span[]
  selected: Span | undefined
  onSelect(span: Span | undefined): void
}

function Timeline({ spans, shown, selected, onSelect }: Selection & { shown: Span[] }): VNode {
  const { bars, totalMs } = useMemo(() => {
    const matching = new Set(shown)
    let [skipped, reached] = [spans[0]!.event.time, spans[0]!.event.time]
    const placed = spans.map((span) => {
      const { event, result = event } = span
      skipped += Math.max(0, event.time - reached - maxGapMs)
      reached = Math.max(reached, result.time)
      return { span, from: event.time - skipped, to: result.time - skipped }
    })
    const totalMs = Math.max(1, reached - skipped)
    // Spans that would be drawn on top of each other are drawn once.
    const distinct = new Map<string, { span: Span; x: number; width: number }>()
    for (const { span, from, to } of placed) {
      const [x, width] = [from, to - from].map((ms) => Math.round((ms / totalMs) * (timelineWidth - 3))) as [
        number,
        number,
      ]
      if (matching.has(span) && span.lane !== 'other') distinct.set(`${span.lane} ${x} ${width}`, { span, x, width })
    }
    return { bars: [...distinct.values()], totalMs }
  }, [shown])
  return (
    <div class="timeline" role="group" aria-label="Timeline">
      {lanes.map((lane) => (
        <>
          <span class="faint sentence">{lane}</span>
          <svg data-lane={lane} viewBox={`0 0 ${timelineWidth} 18`} preserveAspectRatio="none">
            {bars
              .filter(({ span }) => span.lane === lane)
              .map(({ span, x, width }) => (
                <rect
                  x={x}
                  y={2}
                  width={Math.max(3, width - 1)}
                  height={14}
                  rx={2}
                  class={span === selected ? 'chosen' : span.isError ? 'failed' : ''}
                  onClick={() => onSelect(span)}
                >
                  <title>{span.name}</title>
                </rect>
              ))}
          </svg>
        </>
      ))}
      <span class="faint total">{duration(totalMs)} of work; idle time is left out</span>
    </div>
  )
}

/** Only the rows in view are drawn. */
function Rows({ spans, selected, onSelect }: Selection): VNode {
  const list = useRef<HTMLDivElement>(null)
  const [top, setTop] = useState(0)
  const first = Math.max(0, Math.floor(top / rowPx) - 10)
  const index = selected ? spans.indexOf(selected) : -1
  useLayoutEffect(() => {
    const { scrollTop, clientHeight } = list.current!
    if (index >= 0)
      list.current!.scrollTop = Math.min(index * rowPx, Math.max(scrollTop, (index + 1) * rowPx - clientHeight))
  }, [selected])

  function onKeyDown(event: KeyboardEvent): void {
    const next = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: spans.length - 1 }[event.key]
    if (next === undefined) return
    event.preventDefault()
    onSelect(spans[next] ?? selected)
  }

  return (
    <div
      class="events"
      ref={list}
      role="listbox"
      aria-label="Events"
      tabIndex={0}
      onKeyDown={onKeyDown}
      onScroll={(event) => setTop(event.currentTarget.scrollTop)}
    >
      <div style={{ height: `${spans.length * rowPx}px`, paddingTop: `${first * rowPx}px` }}>
        {spans.slice(first, first + 20 + Math.ceil(innerHeight / rowPx)).map((span) => (
          <div
            key={span.event.seq}
            role="option"
            aria-selected={span === selected}
            data-lane={span.lane}
            onClick={() => onSelect(span)}
          >
            <span class="faint number">{span.event.seq}</span>
            <span class={`tag lane clip ${span.isError ? 'bad' : ''}`}>{span.name}</span>
            <span class="clip">{span.text.slice(0, 300)}</span>
            <span class="faint number">{span.result && duration(span.result.time - span.event.time)}</span>
          </div>
        ))}
      </div>
    </div>
  )
}

function Detail({ session, span, onClose }: { session: string; span: Span; onClose(): void }): VNode {
  const { event, result, firstTokenAt } = span
  const views = [event.type === 'request/sent' && 'Request', 'Payload', result && 'Result'].filter(
    (view) => typeof view === 'string',
  )
  const [view, setView] = useState(views[0])
  const { inputTokens, outputTokens, cacheReadTokens = 0 } = asRecord(asRecord(result?.data).usage)
  return (
    <aside class="detail stack" aria-label="Event">
      <div class="row">
        <h2 class="grow clip">{span.name}</h2>
        <IconButton icon={X} label="Close" onClick={onClose} />
      </div>
      <Facts
        facts={{
          Event: `${event.seq}, ${event.type}`,
          'Added by': event.source,
          Started: dateTime(event.time),
          'First token': firstTokenAt && duration(firstTokenAt - event.time),
          Took: result && duration(result.time - event.time),
          Tokens:
            inputTokens === undefined
              ? undefined
              : `${inputTokens} in, ${cacheReadTokens} from the cache, ${outputTokens} out`,
        }}
      />
      <div class="segments">
        {views.map((each) => (
          <button aria-pressed={each === view} onClick={() => setView(each)}>
            {each}
          </button>
        ))}
      </div>
      {view === 'Request' ? (
        <Request session={session} seq={event.seq} />
      ) : (
        <Code language="json" code={asText((view === 'Result' ? result! : event).data)} />
      )}
    </aside>
  )
}

const messagesShown = 200

/** What the model was sent, rebuilt from the log. */
function Request({ session, seq }: { session: string; seq: number }): VNode {
  const { value: request, error } = useLoaded(seq, () => call('request', { session, seq }))
  const json = useMemo(() => asText(request), [request])
  if (!request) return <Waiting error={error} />
  const { system = '', tools = [], messages, provider, model } = request
  const part = (name: string, hint: string, text: string, isOpen?: boolean): VNode => (
    <Fold
      class="card"
      isOpen={isOpen}
      summary={
        <>
          <strong>{name}</strong>
          <span class="faint clip">{hint.slice(0, 200)}</span>
        </>
      }
    >
      <Text text={text} />
    </Fold>
  )
  return (
    <>
      <Fold
        class="card"
        summary={
          <>
            <strong>All of it, as JSON</strong>
            <span class="faint clip">
              {provider}/{model}
            </span>
          </>
        }
      >
        <Code language="json" code={json} />
      </Fold>
      {part('System prompt', system, system)}
      {part(counted(tools.length, 'tool'), tools.map(({ name }) => name).join(', '), asText(tools))}
      {messages.length > messagesShown && (
        <p class="note">The JSON has the {messages.length - messagesShown} earlier messages.</p>
      )}
      {messages.slice(-messagesShown).map((message) => {
        const words = wordsOf(message.content)
        return part(message.source.kind, words, words, message === messages.at(-1))
      })}
    </>
  )
}
