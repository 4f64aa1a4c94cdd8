// An inspection as a tree for a terminal or a model, and as a Mermaid flowchart.
import { oneLine } from '../terminal-text.ts'
import { everyFiber, type CellView, type FiberView, type Inspection } from './report.ts'

function sectionsOf({ supervisor, host, sessions }: Inspection): [title: string, fibers: FiberView[]][] {
  return [
    ['Supervisor', supervisor],
    ['Host', host],
    ...sessions.map(({ id, preset, rows }): [string, FiberView[]] => [`Session ${short(id)} (preset ${preset})`, rows]),
  ]
}

export function renderTree(inspection: Inspection): string {
  const sections = sectionsOf(inspection).map(([title, fibers]) => [oneLine(title), ...branches(fibers)])
  const runners = inspection.runners.map(({ name, cells, memoryBytes }) => {
    const memory = memoryBytes === undefined ? '' : `, ${megabytes(memoryBytes)} in all`
    return `  ${oneLine(`${runnerName(name)}: cell${cells.length === 1 ? '' : 's'} ${cells.join(', ')}${memory}`)}`
  })
  return [...sections, ['Runners', ...runners]].map((lines) => `${lines.join('\n')}\n`).join('\n')
}

function branches(fibers: FiberView[]): string[] {
  return fibers.flatMap((fiber, index) => {
    const isLast = index === fibers.length - 1
    const details = detailsOf(fiber).map((detail) => `${fiber.children.length > 0 ? '│' : ' '}  ${oneLine(detail)}`)
    const under = [...details, ...branches(fiber.children)].map((line) => `${isLast ? ' ' : '│'}  ${line}`)
    return [`${isLast ? '└─' : '├─'} ${headingOf(fiber).join('  ')}`, ...under]
  })
}

function headingOf({ kind, id, plugin, session, state, cell, provides }: FiberView): string[] {
  const name = session ? `for session ${short(session)}` : id
  const place = kind === 'inner' ? 'in the same cell' : cell && describeCell(cell)
  const offers = kind === 'service' && provides.length > 0 ? `provides ${provides.join(', ')}` : undefined
  const parts = [name, plugin === id ? undefined : plugin, `[${state}]`, place, offers]
  return parts.flatMap((part) => (part ? oneLine(part, 200) : []))
}

function detailsOf({ kind, waiting, error, bindings, provides, effects }: FiberView): string[] {
  const problems = [waiting && `waiting: ${waiting.message}`, error && `error: ${error}`]
  const uses = Object.entries(bindings).map(([name, { id }]) =>
    id.toLowerCase() === name.toLowerCase() ? name : `${name} (${id})`,
  )
  const counted = Array.from(
    Map.groupBy(effects, (label) => label),
    ([label, { length }]) => (length > 1 ? `${label} ×${length}` : label),
  )
  const lists = kind === 'service' ? [] : Object.entries({ uses, provides, effects: counted })
  return [...problems, ...lists.map(([label, items]) => items.length > 0 && `${label}: ${items.join(', ')}`)].filter(
    (line): line is string => Boolean(line),
  )
}

function describeCell({ id, kind, runner, cpuMs, heapBytes }: CellView): string {
  const use = cpuMs === undefined ? '' : `, ${Math.round(cpuMs)} ms CPU, ${megabytes(heapBytes ?? 0)}`
  return `cell ${id}: ${kind} in ${runnerName(runner)}${use}`
}

/** Solid arrows go from a consumer to its provider, and dotted lines from a fiber to its children. */
export function renderMermaid(inspection: Inspection): string {
  const sections = sectionsOf(inspection)
  const all = everyFiber(sections.flatMap(([, fibers]) => fibers))
  const nodes = new Map(all.map((fiber, index) => [fiber, `n${index}`]))
  const byUid = new Map([...nodes].flatMap(([{ uid }, node]) => (uid === undefined ? [] : [[uid, node] as const])))
  const subgraphs = sections.flatMap(([title, fibers], index) => [
    `subgraph s${index}[${quoted(title)}]`,
    ...everyFiber(fibers).map((fiber) => {
      const { id, session, state, cell } = fiber
      return `  ${nodes.get(fiber)}[${quoted(session ? `${id} for ${short(session)}` : id, state, cell && describeCell(cell))}]`
    }),
    'end',
  ])
  const edges = [...nodes].flatMap(([{ children, bindings, waiting }, node]) => [
    ...children.map((child) => `${node} -.- ${nodes.get(child)}`),
    ...Object.entries(bindings).flatMap(([name, { uid = -1 }]) =>
      byUid.has(uid) ? `${node} -->|${quoted(name)}| ${byUid.get(uid)}` : [],
    ),
    ...(waiting ? [`${node} --x ${node}w>${quoted(waiting.message)}]`] : []),
  ])
  return `flowchart LR\n${[...subgraphs, ...edges].map((line) => `  ${line}\n`).join('')}`
}

/** Mermaid reads markup, Markdown and directives even between quotes, so all but plain characters become entities. */
function quoted(...lines: (string | undefined)[]): string {
  const escape = (line: string): string =>
    oneLine(line, 200).replace(/[^\p{L}\p{N} ,.:()/-]/gu, (found) => `#${found.codePointAt(0)};`)
  return `"${lines.flatMap((line) => (line ? escape(line) : [])).join('<br>') || ' '}"`
}

function runnerName(name: string): string {
  return name.replace(/^session (.*)/, (_, id: string) => `sandbox ${short(id)}`)
}

function short(sessionId: string): string {
  return sessionId.slice(0, 8)
}

function megabytes(bytes: number): string {
  return `${(bytes / 1024 / 1024).toFixed(1)} MB`
}
