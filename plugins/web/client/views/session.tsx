import { Download, Ellipsis, GitFork, Pencil, Puzzle, Trash } from 'lucide-preact'
import type { VNode } from 'preact'
import { useRef, useState } from 'preact/hooks'
import type { SessionSummary } from '../../../../sdk/index.ts'
import { call } from '../api.ts'
import { folderName } from '../format.ts'
import { useLog } from '../log/follow.ts'
import { AskText } from '../parts/ask-text.tsx'
import { Dialog, Header, Waiting } from '../parts/basics.tsx'
import { go, promptsOf, report, sessionOf } from '../state.ts'
import { Chat, fork } from './chat.tsx'
import { Panel } from './panel.tsx'
import { TerminalView } from './terminal.tsx'
import { TrajectoryView } from './trajectory.tsx'

export function Session({ id, tab }: { id: string; tab: string }): VNode {
  const log = useLog(id)
  const summary = sessionOf(id)
  const tabs = [
    { id: 'chat', title: 'Chat' },
    { id: 'trajectory', title: 'Trajectory' },
    ...(summary ? [{ id: 'terminal', title: 'Terminal' }] : []),
    ...(summary?.panels ?? []),
  ]
  const panel = summary?.panels?.find((each) => each.id === tab)
  const hasTerminal = useRef(false)
  hasTerminal.current ||= tab === 'terminal'
  const isAsking = promptsOf(id).length > 0
  return (
    <>
      <Header>
        <div class="grow title">
          <h1 class="clip">{summary?.title ?? `Session ${id.slice(0, 8)}`}</h1>
          {summary && (
            <span class="faint clip" title={summary.workspace}>
              {folderName(summary.workspace)} · {summary.preset}
            </span>
          )}
        </div>
        <nav class="segments tabs" aria-label="Views">
          {tabs.map((each) => (
            <a href={`#/session/${id}/${each.id}`} aria-current={each.id === tab}>
              {'owner' in each && <Puzzle />}
              {each.title}
              {each.id === 'chat' && tab !== 'chat' && isAsking && <span class="tag attention">Needs you</span>}
            </a>
          ))}
        </nav>
        {summary && <Actions {...summary} />}
      </Header>
      {!log.error && !panel && tab !== 'trajectory' && tab !== 'terminal' ? (
        <Chat id={id} summary={summary} log={log} />
      ) : log.error || !log.isLoaded ? (
        <Waiting error={log.error} />
      ) : tab === 'trajectory' ? (
        <TrajectoryView session={id} log={log} />
      ) : (
        panel && <Panel key={panel.id} session={id} {...panel} />
      )}
      {hasTerminal.current && log.isLoaded && <TerminalView session={id} isShown={tab === 'terminal'} />}
    </>
  )
}

function Actions({ id: session, title }: SessionSummary): VNode {
  const [dialog, setDialog] = useState<'rename' | 'remove'>()
  const close = (): void => setDialog(undefined)
  const remove = (): unknown => (go(), call('remove', { session }).catch(report))
  return (
    <>
      <button class="icon" aria-label="Session actions" popovertarget="session-actions">
        <Ellipsis />
      </button>
      <div id="session-actions" class="menu" popover="auto" onClick={(event) => event.currentTarget.hidePopover()}>
        <button class="entry" onClick={() => setDialog('rename')}>
          <Pencil /> Rename
        </button>
        <button class="entry" onClick={() => fork(session)}>
          <GitFork /> Fork
        </button>
        <button class="entry" onClick={() => download(session, 'markdown').catch(report)}>
          <Download /> Export as Markdown
        </button>
        <button class="entry" onClick={() => download(session, 'jsonl').catch(report)}>
          <Download /> Export the log
        </button>
        <a class="entry" href={`#/plugins/${session}`}>
          <Puzzle /> Its plugins
        </a>
        <button class="entry bad" onClick={() => setDialog('remove')}>
          <Trash /> Delete
        </button>
      </div>
      {dialog === 'rename' && (
        <AskText
          title="Rename the session"
          label="Title"
          value={title}
          verb="Rename"
          onDone={(title) => call('configure', { session, title })}
          onClose={close}
        />
      )}
      {dialog === 'remove' && (
        <Dialog title="Delete this session?" onClose={close}>
          <p>Its log and its sandbox's home are deleted for good. The workspace is left as it is.</p>
          <button class="danger end" onClick={remove}>
            Delete
          </button>
        </Dialog>
      )}
    </>
  )
}

async function download(session: string, format: 'markdown' | 'jsonl'): Promise<void> {
  const lines: string[] = []
  await call('export', { session, format }, { onItem: (line) => lines.push(line) })
  const link = document.createElement('a')
  link.href = URL.createObjectURL(new Blob(lines, { type: 'application/octet-stream' }))
  link.download = `cordon-${session.slice(0, 8)}.${format === 'jsonl' ? format : 'md'}`
  link.click()
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000)
}
