// The permission sheet: what a user reads before accepting a package. Much of its text is the package's, and untrusted.
import { oneLine } from '../terminal-text.ts'
import { describeGrant, splitGrant } from './grant-words.ts'
import type { Request } from './requests.ts'

export interface Sheet {
  name: string
  version?: string
  source: string
  digest: string
  cells: string[]
  /** Such as `tool: greet`. */
  adds: string[]
  /** What it will hold if this sheet is accepted. */
  grants: string[]
  /** What it asks for, or seems to need, and will not hold. */
  notGiven: Request[]
  willNotWork: string[]
  notes: string[]
  /** For an update. `widened` are the grants that the installed version does not hold. */
  replaces?: { version?: string; widened: string[]; newRequests: string[] }
}

const cellWords: Record<string, string> = {
  isolate: 'an isolate, with no files, sockets or processes',
  worker: 'a worker with Node, in a sandbox of its own',
}

const maxNames = 12

export function sectionsOf(sheet: Sheet): [title: string, items: string[]][] {
  const { cells, grants, notGiven, replaces } = sheet
  const described = (grant: string): string => `${describeGrant(grant)} [${grant}]`
  const without = (verb: string) => (grant: string) => described(grant).replace(new RegExp(`^${verb}(?!and )`), '')
  const sends = grants.filter((grant) => splitGrant(grant)[0] === 'host')
  const reads = grants.filter((grant) =>
    /^(read|write|secret):|^(workspace|conversation):read$|^sessions:other$/.test(grant),
  )
  const missing = (levels: string[]): string[] =>
    notGiven
      .filter(({ level }) => levels.includes(level))
      .map(({ grant, note }) => `${describeGrant(grant)}: --grant ${grant}${note ? ` (${note})` : ''}`)
  const widened = replaces && [
    ...replaces.widened.map(described),
    ...replaces.newRequests.map((grant) => `asks to ${described(grant)}`),
  ]
  return [
    ['Widened', widened?.length === 0 ? ['nothing'] : (widened ?? [])],
    ['Adds', sheet.adds.length > 0 ? grouped(sheet.adds) : ['nothing that shows when it starts']],
    ['Runs in', cells.map((cell) => cellWords[cell]!)],
    ['Can read', reads.length > 0 ? reads.map(without('read ')) : ['only its own package and data']],
    [
      'Can send to',
      sends.length > 0 ? sends.map(without('connect to ')) : ['no host, unless you approve one when it asks'],
    ],
    ['May also', grants.filter((grant) => !sends.includes(grant) && !reads.includes(grant)).map(described)],
    ['Not given', missing(['shown', 'named'])],
    ['May need', missing(['hint'])],
    ['Will not work', sheet.willNotWork],
    ['Note', sheet.notes],
  ]
}

export function renderSheet(sheet: Sheet): string {
  const { name, version, source, replaces } = sheet
  const versions = [replaces?.version !== version && replaces?.version, version].filter(Boolean).join(' -> ')
  const lines = sectionsOf(sheet).flatMap(([title, items]) =>
    items.map((item, index) => `  ${(index === 0 ? title : '').padEnd(15)}${oneLine(item, 1200)}`),
  )
  return `${[oneLine(`${name} ${versions} from ${source}`), ...lines].join('\n')}\n`
}

/** `tool: a` and `tool: b` become `tools: a, b`. */
function grouped(adds: string[]): string[] {
  const byKind = Map.groupBy(adds, (label) => label.slice(0, label.indexOf(': ')))
  return Array.from(byKind, ([kind, labels]) => {
    const names = labels.slice(0, maxNames).map((label) => label.slice(kind.length + 2))
    const more = labels.length > maxNames ? ` and ${labels.length - maxNames} more` : ''
    return `${kind}${labels.length > 1 ? 's' : ''}: ${names.join(', ')}${more}`
  })
}
