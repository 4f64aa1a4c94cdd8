// Drives the built command and its peers in turn against one scripted model, and prints medians as a Markdown table.
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pick } from '../support/pick.ts'
import { table } from '../support/table.ts'
import { codex, cordon, dsh, peers, pi, type Contender } from './contenders.ts'
import { drive, median, type Run } from './drive.ts'
import { measures } from './measures.ts'

const available: Record<string, () => Contender> = {
  cordon: () => cordon('bwrap'),
  ...(process.env.CORDON_TEST_DOCKER_HOST && { docker: () => cordon('docker') }),
  dsh: () => dsh(peers),
  pi: () => pi(peers),
  codex: () => codex(peers),
}

export async function run(names: string[], only?: string[]): Promise<void> {
  const chosen = pick(measures, names)
  mkdirSync(peers, { recursive: true })
  const contenders = pick(available, only).map((make) => make())
  const scratch = mkdtempSync(join(tmpdir(), 'cordon-bench-'))

  try {
    // The first run of each fills its caches, as a user's first run does.
    for (const contender of contenders) await drive(contender, scratch, {})
    const row = table('', ...contenders.map(({ name }) => name))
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
        row(label, ...figures)
      }
    }
  } finally {
    rmSync(scratch, { recursive: true, force: true })
  }
}
