// npm run bench -- [MEASURE...] [--only cordon,docker,dsh,pi,codex]
// Drives the built command and its peers in turn against one scripted model, and prints medians as a Markdown table.
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { cpus, homedir, tmpdir } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { codex, cordon, dsh, pi, type Contender } from './agents/contenders.ts'
import { drive, median, type Run } from './agents/drive.ts'
import { measures } from './agents/measures.ts'

const peers = process.env.CORDON_BENCH_PEERS ?? join(homedir(), '.cache', 'cordon-bench-peers')
const available: Record<string, () => Contender> = {
  cordon: () => cordon('bwrap'),
  ...(process.env.CORDON_TEST_DOCKER_HOST && { docker: () => cordon('docker') }),
  dsh: () => dsh(peers),
  pi: () => pi(peers),
  codex: () => codex(peers),
}

function pick<T>(table: Record<string, T>, names: string[] | undefined): T[] {
  const unknown = names?.find((name) => !Object.hasOwn(table, name))
  if (unknown) throw new Error(`"${unknown}" is not one of: ${Object.keys(table).join(', ')}`)
  return names?.length ? names.map((name) => table[name]!) : Object.values(table)
}

const { values, positionals } = parseArgs({ options: { only: { type: 'string' } }, allowPositionals: true })
const chosen = pick(measures, positionals)
mkdirSync(peers, { recursive: true })
const contenders = pick(available, values.only?.split(',')).map((make) => make())
const scratch = mkdtempSync(join(tmpdir(), 'cordon-bench-'))
const row = (cells: string[]): void => console.log(`| ${cells.join(' | ')} |`)

try {
  // The first run of each fills its caches, as a user's first run does.
  for (const contender of contenders) await drive(contender, scratch, {})
  console.log(`${cpus().length} × ${cpus()[0]?.model}, Node ${process.version}\n`)
  row(['', ...contenders.map(({ name }) => name)])
  row(['---', ...contenders.map(() => '--:')])
  for (const { rounds, job, rows, skipsDocker } of chosen) {
    const runs = contenders.map((): Run[] => [])
    for (let round = 0; round < rounds; round++) {
      for (const [index, contender] of contenders.entries()) {
        if (skipsDocker && contender.name.includes('Docker')) continue
        runs[index]!.push(await drive(contender, scratch, job(contender)))
      }
    }
    for (const [label, figureOf] of Object.entries(rows)) {
      const figures = runs.map((own) => (own.length > 0 ? median(own.map(figureOf)) : undefined))
      row([label, ...figures.map((figure) => figure?.toFixed(figure < 100 ? 1 : 0) ?? '')])
    }
  }
} finally {
  rmSync(scratch, { recursive: true, force: true })
}
