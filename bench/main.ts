// npm run bench -- [NAME...] [--only NAME,NAME]
// Prints each benchmark as a Markdown table. Without a name, it compares Cordon with its peers on every measure.
// `--only` chooses among the contenders (cordon, docker, dsh, pi, codex), among the features of `wide`, or, as
// `soak --only docker`, the soak's sandbox.
import { cpus } from 'node:os'
import { parseArgs } from 'node:util'
import { measures } from './agents/measures.ts'
import { pick } from './support/pick.ts'
import { check } from './support/table.ts'

const { values, positionals } = parseArgs({ options: { only: { type: 'string' } }, allowPositionals: true })
const only = values.only?.split(',')

const others: Record<string, () => Promise<unknown>> = {
  mounting: async () => (await import('./plugins.ts')).mounting(),
  calling: async () => (await import('./plugins.ts')).calling(),
  crowd: async () => (await import('./crowd.ts')).run(),
  wide: async () => (await import('./wide.ts')).run(only),
  async soak() {
    const host = process.env.CORDON_TEST_DOCKER_HOST
    check(host || !only?.includes('docker'), 'Set CORDON_TEST_DOCKER_HOST to an engine.')
    return (await import('./soak.ts')).run(only?.includes('docker') ? host : undefined)
  },
  kernel: async () => (await import('./kernel.ts')).run(),
  sessions: async () => (await import('./sessions.ts')).run(),
  // These run as they load.
  files: () => import('./files.ts'),
  'run-code': () => import('./run-code.ts'),
}

pick({ ...measures, ...others }, positionals)
console.log(`${cpus().length} × ${cpus()[0]?.model}, Node ${process.version}\n`)
const compared = positionals.filter((name) => name in measures)
if (compared.length > 0 || positionals.length === 0) await (await import('./agents/compare.ts')).run(compared, only)
for (const name of positionals.filter((each) => each in others)) {
  console.log()
  await others[name]!()
}
