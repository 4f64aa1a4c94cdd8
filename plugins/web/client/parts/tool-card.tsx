// A tool call and its result. Arguments come from the model and views from plugins, so either may have any shape.
import { diffLines } from 'diff'
import {
  Braces,
  Check,
  Circle,
  CircleCheck,
  CircleDot,
  FilePen,
  FileText,
  Globe,
  ListChecks,
  MessageCircleQuestionMark,
} from 'lucide-preact'
import { Puzzle, Search, Shield, SquareTerminal, Users, Wrench, X, type LucideIcon } from 'lucide-preact'
import type { ComponentChildren, VNode } from 'preact'
import { asRecord, asText, counted, duration, parseRecord, visible } from '../format.ts'
import type { Call } from '../log/transcript.ts'
import { Fold, Picture, Spinner, Text } from './basics.tsx'
import { Code, Markdown } from './markdown.tsx'

type Fields = Record<string, unknown>

interface Card {
  icon: LucideIcon
  subject: unknown
  body?: ComponentChildren
  isOpen?: boolean
  /** The body says all that a successful result would. */
  hidesResult?: boolean
}

const maxDiffLines = 400
const maxNestedCalls = 200

export function ToolCard({ call }: { call: Call }): VNode {
  const { name, result } = call
  const args = parseRecord(call.arguments)
  const {
    icon: Icon,
    subject,
    body,
    isOpen,
    hidesResult,
  } = viewCard(asRecord(result?.view)) ?? cardOf(name, args, call.arguments)
  const exitCode = name === 'bash' && /\[exit code: (\d+)\]$/.exec(asText(asRecord(result?.content.at(-1)).text))?.[1]
  const hasFailed = Boolean(result?.isError || exitCode)
  const summary = (
    <>
      <Icon />
      <strong>{name}</strong>
      <span class="grow clip mono">{visible(asText(subject).slice(0, 300))}</span>
      {exitCode && <span class="bad">exit {exitCode}</span>}
      {result?.ms !== undefined && <span class="faint">{duration(result.ms)}</span>}
      <Outcome isError={result && hasFailed} />
    </>
  )
  return (
    <Fold class="card" summary={summary} isOpen={isOpen || result?.isError}>
      {body}
      {call.subagents?.map(({ id, label, calls, end }) => (
        <a class="subagent row" href={`#/session/${id}`}>
          <span class="link clip">{label}</span>
          <span class="grow clip faint">
            {end ? `${end.stopReason}, ${counted(end.steps, 'step')}` : calls.slice(-5).join(' · ')}
          </span>
          <Outcome isError={end ? end.stopReason !== 'completed' : result && true} />
        </a>
      ))}
      {call.nested && (
        <ul class="nested" aria-label="Its calls">
          {call.nested.slice(-maxNestedCalls).map((inner) => (
            <li class="row">
              <strong>{inner.name}</strong>
              <span class="grow clip mono faint">
                {visible(asText(subjectOf(asRecord(inner.arguments))).slice(0, 300))}
              </span>
              <Outcome isError={inner.isError ?? (result && true)} />
            </li>
          ))}
        </ul>
      )}
      {(!hidesResult || hasFailed) &&
        result?.content.map((block) =>
          block.type === 'image' ? (
            <Picture {...block} />
          ) : (
            <Text class={result.isError ? 'bad' : ''} text={block.text} />
          ),
        )}
    </Fold>
  )
}

/** Undefined means that it is still running. */
function Outcome({ isError }: { isError: boolean | undefined }): VNode {
  if (isError === undefined) return <Spinner />
  return isError ? <X class="bad" aria-label="Failed" /> : <Check class="good" aria-label="Done" />
}

function subjectOf(args: Fields): unknown {
  return Object.values(args).find((value) => typeof value === 'string')
}

function cardOf(name: string, args: Fields, json: string): Card {
  const path = args.file_path ?? args.path
  const change = (before: unknown, after: unknown): Card => {
    return {
      icon: FilePen,
      subject: path,
      body: <Diff before={before} after={after} />,
      isOpen: true,
      hidesResult: true,
    }
  }
  if (name === 'bash') return terminal(args.command)
  if (name === 'edit') return change(args.old_string, args.new_string)
  if (name === 'write') return change('', args.content)
  if (name === 'str_replace_editor' && args.command !== 'view')
    return change(args.old_str, args.new_str ?? args.file_text)
  if (/^(read|read_image|str_replace_editor)$/.test(name)) return { icon: FileText, subject: path }
  if (name === 'request_access') return { icon: Shield, subject: args.host ?? args.path, isOpen: true }
  if (name === 'grep' || name === 'glob') return { icon: Search, subject: args.pattern }
  if (name.startsWith('web_')) return { icon: Globe, subject: args.url ?? args.query ?? args.queries }
  if (name === 'todo_write' && Array.isArray(args.todos)) return todos(args.todos.map(asRecord))
  if (name.startsWith('subagent'))
    return {
      icon: Users,
      subject: args.description,
      body: <Text class="faint" text={asText(args.prompt)} />,
      isOpen: true,
    }
  if (name === 'ask_user_question')
    return { icon: MessageCircleQuestionMark, subject: asRecord(asRecord(args.questions)[0]).question, isOpen: true }
  if (name === 'run_code' || (name.startsWith('cordis_') && args.code)) {
    const body = (
      <Code
        code={asText(asRecord(args.code).host ?? args.code)}
        language={name === 'run_code' ? 'Runs in an isolate' : 'Generated plugin'}
      />
    )
    return {
      icon: name === 'run_code' ? Braces : Puzzle,
      subject: args.description ?? args.name ?? args.purpose,
      body,
      isOpen: true,
    }
  }
  const subject = subjectOf(args)
  return {
    icon: name.startsWith('cordis_') ? Puzzle : Wrench,
    subject,
    body: <Text class="faint" text={Object.keys(args).length > 0 ? asText(args) : json} />,
  }
}

/** What the tool's own `presentCall` and `presentResult` gave. */
function viewCard(view: Fields): Card | undefined {
  const { card, title, output, content, diffs } = view
  if (card === 'terminal')
    return {
      ...terminal(title),
      ...(output !== undefined && { body: <Text text={asText(output)} />, hidesResult: true }),
    }
  if (card === 'diff' && Array.isArray(diffs)) {
    const body = diffs.map(asRecord).map(({ path, oldText, newText }) => (
      <>
        <Text class="faint" text={asText(path)} />
        <Diff before={oldText ?? ''} after={newText} />
      </>
    ))
    return { icon: FilePen, subject: title, body, isOpen: true, hidesResult: true }
  }
  if (title === undefined) return undefined
  if (!Array.isArray(content)) return { icon: Wrench, subject: title }
  const body = content.map((block) => <Markdown text={asText(asRecord(block).text)} />)
  return { icon: Wrench, subject: title, body, isOpen: true, hidesResult: true }
}

function terminal(command: unknown): Card {
  const text = visible(asText(command))
  const isCut = text.length > 60 || text.includes('\n')
  return {
    icon: SquareTerminal,
    subject: command,
    body: isCut && <Text class="command" text={`$ ${text}`} />,
    isOpen: true,
  }
}

function todos(list: Fields[]): Card {
  const done = list.filter(({ status }) => status === 'completed').length
  const body = (
    <ul class="todos">
      {list.map(({ content, status }) => (
        <li data-status={asText(status)}>
          {status === 'completed' ? (
            <CircleCheck aria-label="Done" />
          ) : status === 'in_progress' ? (
            <CircleDot aria-label="Under way" />
          ) : (
            <Circle />
          )}
          {asText(content)}
        </li>
      ))}
    </ul>
  )
  return { icon: ListChecks, subject: `${done} of ${list.length} done`, body, isOpen: true, hidesResult: true }
}

function Diff(props: { before: unknown; after: unknown }): VNode {
  const [before, after] = [props.before, props.after].map((text) => asText(text).replace(/([^\n])$/, '$1\n')) as [
    string,
    string,
  ]
  const parts = diffLines(before, after, { maxEditLength: maxDiffLines }) ?? [
    { value: before, removed: true, added: false },
    { value: after, removed: false, added: true },
  ]
  const lines = parts.flatMap(({ value, ...kind }) =>
    value
      .split('\n')
      .slice(0, -1)
      .map((text) => ({ text, ...kind })),
  )
  return (
    <pre class="text diff" tabIndex={0}>
      {lines
        .slice(0, maxDiffLines)
        .map(({ text, added, removed }) =>
          added ? <ins>{text}</ins> : removed ? <del>{text}</del> : <span>{text}</span>,
        )}
      {lines.length > maxDiffLines && <span>… The trajectory has the other {lines.length - maxDiffLines} lines.</span>}
    </pre>
  )
}
