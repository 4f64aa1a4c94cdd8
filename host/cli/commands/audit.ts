import { once } from 'node:events'
import { parseArgs } from 'node:util'
import { auditFile, auditTypes, readAudit, verifyAudit, type AuditRecord } from '../../audit/index.ts'
import { exitCodes, UserError } from '../../errors.ts'
import { cordonHome } from '../../paths.ts'
import { oneOf } from '../../policy/question.ts'
import { oneLine } from '../../terminal-text.ts'

const help = `Usage: cordon audit <command> [options]

  show                 Print the audit log, oldest record first
    --type TYPE        ${auditTypes.join(', ')}; may be repeated
    --principal WHO    A kind, a name, KIND:NAME or a digest
    --session ID       Only this session
    --since WHEN       An ISO date or time, or an age such as 30m, 12h or 7d
    --last N           Only the last N records that match

  verify               Find an edited or removed record; exits 1 if there is one
    --head HASH        A head that a run printed, to find a log that was cut or rewritten

  --json               Print one JSON value`

const options = {
  type: { type: 'string', multiple: true },
  principal: { type: 'string' },
  session: { type: 'string' },
  since: { type: 'string' },
  last: { type: 'string' },
  head: { type: 'string' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const

type Flags = ReturnType<typeof parseArgs<{ options: typeof options }>>['values']

export async function main(argv: string[]): Promise<number> {
  const { values, positionals } = parseArgs({ args: argv, options, allowPositionals: true })
  if (values.help) {
    console.log(help)
    return exitCodes.done
  }
  const command = oneOf('audit command', positionals[0] ?? 'show', ['show', 'verify'])
  const stray = Object.keys(values).find((flag) => flag !== 'json' && (flag === 'head') !== (command === 'verify'))
  const extra = positionals[1] ?? (stray && `--${stray}`)
  if (extra)
    throw new UserError(oneLine(`"cordon audit ${command}" does not take ${extra}. See "cordon audit --help".`))
  return (command === 'show' ? show : verify)(cordonHome(process.env), values)
}

async function verify(home: string, { head, json }: Flags): Promise<number> {
  if (head !== undefined && !/^[\da-f]{64}$/i.test(head)) {
    throw new UserError("--head takes the 64 hexadecimal digits from a run's summary.")
  }
  const verdict = await verifyAudit(home, head?.toLowerCase())
  if (json) console.log(JSON.stringify(verdict))
  else if (verdict.ok) console.log(`The chain is intact. Records: ${verdict.records}. Head: ${verdict.head}`)
  else console.log(oneLine(`${auditFile(home)} does not verify: ${verdict.problem}.`))
  return verdict.ok ? exitCodes.done : exitCodes.failed
}

async function show(home: string, flags: Flags): Promise<number> {
  const matches = filterOf(flags)
  if (flags.last !== undefined && !/^[1-9]\d*$/.test(flags.last)) throw new UserError('--last takes a number above 0.')
  const last = Number(flags.last ?? 0)
  let printed = 0
  let damaged = 0
  const print = async (record: AuditRecord): Promise<void> => {
    const text = flags.json ? `${printed === 0 ? '[' : ','}${JSON.stringify(record)}` : `${describe(record)}\n`
    printed++
    if (!process.stdout.write(text)) await once(process.stdout, 'drain')
  }
  let kept: AuditRecord[] = []
  for await (const { record } of readAudit(home)) {
    if (!record) damaged++
    else if (!matches(record)) continue
    else if (last === 0) await print(record)
    else if (kept.push(record) > 2 * last) kept = kept.slice(-last)
  }
  for (const record of kept.slice(-last)) await print(record)
  if (flags.json) process.stdout.write(printed === 0 ? '[]\n' : ']\n')
  else if (printed === 0) console.error('No records match.')
  if (damaged > 0) console.error(`Lines that are not records: ${damaged}. Run "cordon audit verify".`)
  return damaged > 0 ? exitCodes.failed : exitCodes.done
}

function filterOf({ type, principal: who, session, since }: Flags): (record: AuditRecord) => boolean {
  const types = type?.map((word) => oneOf('record type', word, auditTypes))
  const from = since === undefined ? undefined : parseTime(since)
  return ({ type, principal: { kind, name, digest }, sessionId, time }) =>
    (types?.includes(type) ?? true) &&
    (who === undefined || [kind, name, `${kind}:${name}`, digest].includes(who)) &&
    (session === undefined || session === sessionId) &&
    (from === undefined || Date.parse(time) >= from)
}

function parseTime(text: string): number {
  const seconds = { s: 1, m: 60, h: 3600, d: 86_400 }
  const age = /^(\d+)([smhd])$/.exec(text)
  if (age) return Date.now() - Number(age[1]) * seconds[age[2] as keyof typeof seconds] * 1000
  const time = /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) : NaN
  if (Number.isNaN(time)) throw new UserError('--since takes a date such as 2027-01-31, or an age such as 12h.')
  return time
}

function describe({ seq, time, type, principal, sessionId, count, detail }: AuditRecord): string {
  const parts = [seq, time, type, `${principal.kind}:${JSON.stringify(principal.name)}`]
  if (sessionId !== undefined) parts.push(`session=${sessionId}`)
  if (count !== undefined) parts.push(`x${count}`)
  return oneLine(`${parts.join(' ')} ${JSON.stringify(detail)}`, 10_000)
}
