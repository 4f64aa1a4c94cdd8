import { ArrowDown, Brain, CornerDownRight, GitFork, Info, MessageSquare, X } from 'lucide-preact'
import type { VNode } from 'preact'
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks'
import type { Message, SessionSummary } from '../../../../sdk/index.ts'
import { call } from '../api.ts'
import { count, counted, duration, visible } from '../format.ts'
import { useLoaded } from '../hooks.ts'
import type { Log } from '../log/follow.ts'
import { wordsOf } from '../log/trajectory.ts'
import type { Item, Totals } from '../log/transcript.ts'
import { Empty, Fold, IconButton, Picture, Problem, Spinner, Text, Waiting } from '../parts/basics.tsx'
import { Composer } from '../parts/composer.tsx'
import { LongList } from '../parts/long-list.tsx'
import { Markdown } from '../parts/markdown.tsx'
import { ModelPicker, PolicyPicker } from '../parts/pickers.tsx'
import { Prompts } from '../parts/prompts.tsx'
import { ToolCard } from '../parts/tool-card.tsx'
import { go, listed, promptsOf, report } from '../state.ts'

const nearEndPx = 40

export function fork(session: string, turn?: number): void {
  call('fork', { session, turn }).then((id) => listed(id).then(() => go('session', id)), report)
}

export function Chat({ id, summary, log }: { id: string; summary?: SessionSummary; log: Log }): VNode {
  const { items, totals, isInTurn, isPlanning } = log.transcript
  const [isAtEnd, setAtEnd] = useState(true)
  const scroller = useRef<HTMLDivElement>(null)
  const view = useRef({ follows: true, top: 0 }).current
  const toEnd = (): void => {
    view.follows = true
    scroller.current!.scrollTop = scroller.current!.scrollHeight
    view.top = scroller.current!.scrollTop
  }

  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => view.follows && toEnd())
    for (const element of [scroller.current!, scroller.current!.firstElementChild!]) observer.observe(element)
    return () => observer.disconnect()
  }, [])
  useLayoutEffect(toEnd, [log.isLoaded])

  function onScroll(): void {
    const { scrollTop, scrollHeight, clientHeight } = scroller.current!
    view.follows = scrollHeight - scrollTop - clientHeight < nearEndPx || (view.follows && scrollTop >= view.top)
    view.top = scrollTop
    setAtEnd(view.follows)
  }

  const isRunning = summary?.status === 'running'
  return (
    <>
      <div class="chat" ref={scroller} onScroll={onScroll}>
        <div class="column stack" role="log" aria-label="Conversation" aria-busy={isRunning}>
          {!log.isLoaded && <Waiting />}
          {log.isLoaded && items.length === 0 && !isRunning && (
            <Empty icon={MessageSquare} title="Nothing has been said yet" />
          )}
          {log.isLoaded && (
            <LongList items={items} scroller={scroller} draw={(item) => <Row item={item} session={id} />} />
          )}
          {isRunning && (
            <p class="row faint">
              <Spinner /> {promptsOf(id).length > 0 ? 'Waiting for you' : 'Working'}
            </p>
          )}
          {summary?.status === 'stored' && isInTurn && (
            <p class="note">This turn is open: another Cordon is working on it, or it was cut off.</p>
          )}
        </div>
      </div>
      <div class="dock column stack">
        {!isAtEnd && <IconButton class="round to-end" icon={ArrowDown} label="Go to the end" onClick={toEnd} />}
        <Prompts session={id} />
        {summary ? <Controls {...summary} onSend={toEnd} /> : <p class="note">This session can only be read here.</p>}
        <p class="status faint">
          {isPlanning && <span class="tag attention">Plan mode: read-only</span>}
          {summary?.failed?.[0] && (
            <a class="bad" href={`#/plugins/${id}`}>
              Not running: {visible(summary.failed.join(', '))}
            </a>
          )}
          {totals.steps > 0 && <span aria-label="Usage">{usageOf(totals)}</span>}
          {summary?.isUnconfined ? (
            <span class="bad">No sandbox</span>
          ) : (
            summary && <span>{summary.hasSandbox ? 'Sandbox running' : 'Sandbox stopped'}</span>
          )}
        </p>
      </div>
    </>
  )
}

function Controls(props: SessionSummary & { onSend(): void }): VNode {
  const { id: session, workspace, policy, model = '', status, queue, onSend } = props
  // Reading a stored session starts nothing.
  const isOpen = status !== 'stored'
  const [isWanted, setWanted] = useState(false)
  const ready = useLoaded([isOpen || isWanted, policy], async () =>
    isOpen || isWanted ? call('prepare', { workspace, policy }) : undefined,
  )
  const unqueue = (id: string, steer: boolean): unknown => call('unqueue', { session, id, steer }).catch(report)
  return (
    <>
      {queue.map(({ id, text, steer }) => (
        <div key={id} class="queued row">
          <span class="tag">{steer ? 'Steering' : 'Queued'}</span>
          <span class="grow clip">{text}</span>
          {!steer && <IconButton icon={CornerDownRight} label="Send now" onClick={() => unqueue(id, true)} />}
          {!steer && <IconButton icon={X} label="Remove from the queue" onClick={() => unqueue(id, false)} />}
        </div>
      ))}
      <Composer
        session={session}
        isRunning={status === 'running'}
        onSend={(content, steer) => (onSend(), call('send', { session, content, steer }))}
      >
        <span onPointerEnter={() => setWanted(true)} onFocusIn={() => setWanted(true)}>
          <ModelPicker
            value={model}
            models={ready.value?.models ?? []}
            onChange={(model) => call('configure', { session, model }).catch(report)}
          />
        </span>
        <PolicyPicker
          value={policy ?? ''}
          onChange={(policy) => call('configure', { session, policy }).catch(report)}
        />
      </Composer>
    </>
  )
}

function usageOf({ input, cached, output, firstTokenMs }: Totals): string {
  const parts = [
    input + output > 0 && `${count(input)} tokens in, ${count(output)} out`,
    input > 0 && `${Math.round((100 * cached) / input)}% cached`,
    firstTokenMs !== undefined && `first token ${duration(firstTokenMs)}`,
  ]
  return parts.filter(Boolean).join(' · ')
}

function Row({ item, session }: { item: Item; session: string }): VNode {
  return useMemo(() => draw(item, session), [item])
}

function draw(item: Item, session: string): VNode {
  switch (item.kind) {
    case 'message':
      return <Said {...item.message} />
    case 'call':
      return <ToolCard call={item} />
    case 'reply': {
      const { blocks, isStreaming } = item
      const drawn = blocks.map((block, index) =>
        block?.type === 'reasoning' ? (
          <Fold
            class="aside"
            summary={
              <>
                <Brain /> Reasoning
              </>
            }
            isOpen={isStreaming && index === blocks.length - 1}
          >
            <Markdown text={block.text} />
          </Fold>
        ) : (
          block?.type === 'text' && block.text.trim() && <Markdown text={block.text} />
        ),
      )
      return <>{drawn}</>
    }
    case 'note':
      return item.tone === 'error' ? <Problem>{item.text}</Problem> : <p class="note">{item.text}</p>
    case 'command':
      return (
        <>
          <div class="said mono">{item.line}</div>
          {item.isError ? <Problem>{item.text}</Problem> : item.text && <p class="note lines">{item.text}</p>}
        </>
      )
    case 'turn':
      return (
        <div class="turn row faint">
          <span>
            {[duration(item.ms), counted(item.totals.steps, 'step'), usageOf(item.totals)].filter(Boolean).join(' · ')}
          </span>
          <IconButton icon={GitFork} label="Fork from here" onClick={() => fork(session, item.turn)} />
        </div>
      )
  }
}

function Said({ source, content }: Message): VNode {
  if (source.kind !== 'user') {
    return (
      <Fold
        class="aside"
        summary={
          <>
            <Info /> <span class="clip">Told to the model by {source.plugin ?? source.kind}</span>
          </>
        }
      >
        <Text text={wordsOf(content)} />
      </Fold>
    )
  }
  return (
    <div class="said">
      {content.map((block) => (block.type === 'image' ? <Picture {...block} /> : wordsOf([block])))}
    </div>
  )
}
