import { realpathSync } from 'node:fs'
import { resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { exitCodes, UserError } from '../../errors.ts'
import { cordonHome } from '../../paths.ts'
import { forkSession, type ForkPoint } from '../../services/sessions/fork.ts'
import type { ParsedLog } from '../../services/sessions/format.ts'
import { removeSession } from '../../services/sessions/remove.ts'
import { listSessions, logFile, readLog, resolveId, type StoredSession } from '../../services/sessions/store.ts'
import { asMarkdown, asText, entriesOf } from '../../services/sessions/transcript.ts'
import { oneLine } from '../../terminal-text.ts'

const help = `Usage: cordon sessions COMMAND [--json]

  list [--workspace DIR] [--limit N]         Stored sessions, the last written first
  show ID                                    The conversation, each part marked [TURN.STEP]
  search TEXT [--workspace DIR] [--limit N]  Messages, calls and results that contain TEXT, in any case
  fork ID [--at TURN[.STEP] | --seq N]       Copy a session, up to that turn, step or event
  export ID [--format markdown|jsonl]        Write a session to standard output
  remove ID...                               Delete sessions, with their sandboxes' home and /tmp

An ID may be shortened to any unique prefix. Go on with a session by: cordon run --resume ID "task"`

const options = {
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
  workspace: { type: 'string' },
  limit: { type: 'string' },
  at: { type: 'string' },
  seq: { type: 'string' },
  format: { type: 'string' },
} as const

type Flags = ReturnType<typeof parseArgs<{ options: typeof options }>>['values']

interface Invocation {
  home: string
  operands: string[]
  flags: Flags
}

interface Subcommand {
  operand?: 'ID' | 'TEXT' | 'ID...'
  flags: string[]
  run(invocation: Invocation): void | Promise<void>
}

const subcommands: Record<string, Subcommand> = {
  list: { flags: ['workspace', 'limit'], run: list },
  show: { operand: 'ID', flags: [], run: show },
  search: { operand: 'TEXT', flags: ['workspace', 'limit'], run: search },
  fork: { operand: 'ID', flags: ['at', 'seq'], run: fork },
  export: { operand: 'ID', flags: ['format'], run: exportSession },
  remove: { operand: 'ID...', flags: [], run: remove },
}

function usageError(problem: string): UserError {
  return new UserError(`${oneLine(problem)} See "cordon sessions --help".`)
}

function parse(args: string[]): { values: Flags; positionals: string[] } {
  try {
    return parseArgs({ args, options, allowPositionals: true })
  } catch (error) {
    throw usageError(`${(error as Error).message.split(/\.\s/)[0]}.`)
  }
}

export async function main(argv: string[]): Promise<number> {
  const { values: flags, positionals } = parse(argv)
  const [name = 'list', ...operands] = positionals
  if (flags.help) {
    print([help])
    return exitCodes.done
  }
  if (!Object.hasOwn(subcommands, name)) throw usageError(`There is no command "sessions ${name}".`)
  const { operand, flags: allowed, run } = subcommands[name]!
  const stray = Object.keys(flags).find((flag) => flag !== 'json' && !allowed.includes(flag))
  if (stray) throw usageError(`"sessions ${name}" does not take --${stray}.`)
  const expected = operand === 'ID...' ? Math.max(1, operands.length) : operand ? 1 : 0
  if (operands.length !== expected || operands.includes('')) {
    throw usageError(
      `"sessions ${name}" takes ${operand ? `one ${operand.replace('...', ' or more')}` : 'no argument'}.`,
    )
  }
  await run({ home: cordonHome(process.env), operands, flags })
  return exitCodes.done
}

function print(lines: Iterable<string>): void {
  let batch = ''
  for (const line of lines) {
    batch += `${line}\n`
    if (batch.length < 65_536) continue
    process.stdout.write(batch)
    batch = ''
  }
  process.stdout.write(batch)
}

function note(text: string): void {
  process.stderr.write(`${oneLine(text)}\n`)
}

/** The same value, with the characters escaped that JSON allows and a terminal obeys. */
function toJson(value: unknown): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
  return JSON.stringify(value).replace(/[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g, escape)
}

function wholeNumber(flag: string, text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw usageError(`--${flag} takes a whole number, not "${text}".`)
  return Number(text)
}

function limitOf({ limit }: Flags): number {
  return limit === undefined ? Infinity : wholeNumber('limit', limit)
}

function stored({ home, flags: { workspace } }: Invocation): StoredSession[] {
  const sessions = listSessions(home, (problem) => note(problem.message))
  if (workspace === undefined) return sessions
  const names = [resolve(workspace)]
  try {
    names.push(realpathSync(workspace))
  } catch {
    // Sessions outlive their workspace.
  }
  return sessions.filter(({ header }) => names.includes(header.cwd))
}

function open({ home, operands }: Invocation): ParsedLog {
  const id = resolveId(home, operands[0]!)
  const log = readLog(logFile(home, id))
  if (log.tornBytes > 0) note(`The log ends with an unfinished record (${log.tornBytes} bytes), which is left out.`)
  return { ...log, header: { ...log.header, id } }
}

function list(invocation: Invocation): void {
  const sessions = stored(invocation).slice(0, limitOf(invocation.flags))
  if (invocation.flags.json) {
    return print([toJson(sessions.map(({ header, updatedAt, bytes }) => ({ ...header, updatedAt, bytes })))])
  }
  if (sessions.length === 0) return note('No sessions. Start one with: cordon run "task"')
  const row = (id: string, updated: string, size: string, preset: string, workspace: string): string =>
    `${id.padEnd(36)}  ${updated.padEnd(17)}  ${size.padStart(9)}  ${preset.padEnd(8)}  ${workspace}`
  const rows = sessions.map(({ header: { id, agentPreset, cwd }, updatedAt, bytes }) => {
    const updated = `${new Date(updatedAt).toISOString().slice(0, 16)}Z`
    return row(id, updated, `${Math.ceil(bytes / 1024)} KiB`, oneLine(agentPreset, 40), oneLine(cwd))
  })
  print([row('ID', 'UPDATED', 'SIZE', 'PRESET', 'WORKSPACE'), ...rows])
}

function show(invocation: Invocation): void {
  const { header, events } = open(invocation)
  print(invocation.flags.json ? [toJson({ header, events })] : asText(header, events))
}

interface Match {
  id: string
  seq: number
  at: string
  label: string
  excerpt: string
}

function* matchesOf(invocation: Invocation): Generator<Match> {
  const pattern = new RegExp(RegExp.escape(invocation.operands[0]!), 'iu')
  for (const { id } of stored(invocation).map(({ header }) => header)) {
    try {
      for (const { text, ...place } of entriesOf(readLog(logFile(invocation.home, id)).events)) {
        const index = text.search(pattern)
        if (index >= 0) yield { id, ...place, excerpt: oneLine(text.slice(Math.max(0, index - 40), index + 100)) }
      }
    } catch (problem) {
      note(`Not searched: ${(problem as Error).message}`)
    }
  }
}

function search(invocation: Invocation): void {
  const matches = [...matchesOf(invocation).take(limitOf(invocation.flags))]
  if (invocation.flags.json) print([toJson(matches)])
  else if (matches.length === 0) note('No matches.')
  else print(matches.map(({ id, at, label, excerpt }) => `${id} [${at}] ${label}: ${excerpt}`))
}

function forkPoint({ at, seq }: Flags): ForkPoint {
  if (at !== undefined && seq !== undefined) throw usageError('Give --at or --seq, not both.')
  if (seq !== undefined) return { seq: wholeNumber('seq', seq) }
  if (at === undefined) return {}
  if (!/^\d+(\.\d+)?$/.test(at)) throw usageError(`--at takes TURN or TURN.STEP, as in 1.3, not "${at}".`)
  const [turn, step] = at.split('.').map(Number)
  return { turn, step }
}

async function fork({ home, operands, flags }: Invocation): Promise<void> {
  const header = await forkSession(home, operands[0]!, forkPoint(flags))
  print([flags.json ? toJson(header) : header.id])
}

function exportSession(invocation: Invocation): void {
  const { format = 'markdown', json } = invocation.flags
  if (json && invocation.flags.format) throw usageError('Give --json or --format, not both.')
  if (json) return show(invocation)
  if (!['markdown', 'md', 'jsonl'].includes(format)) throw usageError(`--format is markdown or jsonl, not "${format}".`)
  const { header, events } = open(invocation)
  print(format === 'jsonl' ? [header, ...events].values().map(toJson) : asMarkdown(header, events))
}

async function remove({ home, operands, flags }: Invocation): Promise<void> {
  // A mistyped id stops the command before anything is deleted.
  const ids = [...new Set(operands.map((prefix) => resolveId(home, prefix)))]
  for (const id of ids) {
    await removeSession(home, id)
    if (!flags.json) print([`Removed ${id}`])
  }
  if (flags.json) print([toJson({ removed: ids })])
}
