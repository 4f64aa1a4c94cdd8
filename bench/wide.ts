// Each feature on a usual input and on ten times as much, once each. A time is a whole command's unless its row says
// otherwise, and memory is the peak of the process tree's private pages.
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { Readable } from 'node:stream'
import { cpSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { logFile } from '../host/services/sessions/store.ts'
import type { Call } from '../tests/support/model-server.ts'
import * as doors from './support/doors.ts'
import { linkSession, storeSession } from './support/logs.ts'
import { pick } from './support/pick.ts'
import { Scene, type Cost } from './support/scene.ts'
import { bash, serve, stepByStep, taskOf } from './support/server.ts'
import { patchesOf, recallPlugin, repeat, toolPlugin, writePackage } from './support/stand-ins.ts'
import { check, median, table, times } from './support/table.ts'

interface Feature {
  /** `N` stands for the size. */
  label: string
  size?: number
  measure(scene: Scene, size: number): Promise<Cost>
}

const megabyte = 1_000_000

async function printing(scene: Scene, expected: string, ...args: string[]): Promise<Cost> {
  const outcome = await scene.cordon(...args)
  check(outcome.stdout.includes(expected), `${args.join(' ')} printed: ${outcome.stdout}`)
  return outcome
}

/** The time of the calls alone. */
async function calls(scene: Scene, steps: [Call, string][], ...flags: string[]): Promise<Cost> {
  const { gapsMs, peakMib } = await scene.steps(steps, ...flags)
  return { ms: gapsMs.reduce((sum, ms) => sum + ms), peakMib }
}

function task(through: string, door: doors.Door): Feature {
  return {
    label: `A task of N steps, through ${through}`,
    size: 20,
    async measure(scene, size) {
      await scene.model(stepByStep)
      return door(scene, taskOf(size))
    },
  }
}

const features: Record<string, Feature> = {
  help: { label: '`--help`', measure: (scene) => printing(scene, 'Usage', '--help') },
  cli: task('the CLI', doors.cli),
  web: task('the web API', doors.web),
  acp: task('ACP', doors.acp),
  library: task('the library', doors.library),
  add: {
    label: '`plugin add`, a package of N modules',
    size: 200,
    measure(scene, size) {
      const imports = repeat(size, (n) => {
        scene.write(`../big/lib/${n % 20}/${n}.js`, `globalThis.part${n} = () => '${'text '.repeat(200)}'`)
        return `import './lib/${n % 20}/${n}.js'\n`
      })
      const folder = writePackage(scene, 'big', imports.join('') + toolPlugin('big_tool', 'isolate'))
      return printing(scene, 'big_tool', 'plugin', 'add', '--yes', folder)
    },
  },
  installed: {
    label: 'A run with N installed stand-in plugins, half of them workers',
    size: 2,
    async measure(scene, size) {
      const plugin = (n: number): string => toolPlugin(`tool_${n}`, n % 2 ? 'worker' : 'isolate')
      await scene.cordon('plugin', 'add', '--yes', ...repeat(size, (n) => writePackage(scene, `p${n}`, plugin(n))))
      const { requests } = await scene.model([{ text: 'Done.' }])
      const cost = await printing(scene, 'Done.', 'run', 'Do the task.')
      check(requests[0]!.raw.match(/"tool_\d+"/g)?.length === size, 'A tool was not offered')
      return cost
    },
  },
  resume: {
    label: 'Resume a session of N steps',
    size: 400,
    async measure(scene, size) {
      storeSession(scene, 'long', size)
      const { requests } = await scene.model([{ text: 'Done.' }])
      const cost = await printing(scene, 'Done.', 'run', '--resume', 'long', 'Go on.')
      check(requests[0]!.raw.match(/Question \d+/g)?.length === size, 'The history was not sent whole')
      return cost
    },
  },
  fork: {
    label: 'Fork a session of N steps',
    size: 1000,
    async measure(scene, size) {
      storeSession(scene, 'long', size)
      const outcome = await scene.cordon('sessions', 'fork', 'long')
      const [copy, original] = [outcome.stdout.trim(), 'long'].map((id) => statSync(logFile(scene.home, id)).size)
      check(copy! >= original!, 'The fork is short')
      return outcome
    },
  },
  search: {
    label: 'Search N sessions of 50 steps',
    size: 100,
    measure(scene, size) {
      repeat(size, (n) => storeSession(scene, `s${n}`, 50))
      return printing(scene, 's7 [50.1]', 'sessions', 'search', 'question 50 of s7.')
    },
  },
  query: {
    label: "A plugin's search of N stored sessions: the call",
    size: 50,
    measure(scene, size) {
      repeat(size, (n) => storeSession(scene, `s${n}`, 5))
      const rule = { for: 'plugin', allow: { permissions: ['conversation:read', 'sessions:other'] } }
      scene.write('../cordon-home/policy.yml', JSON.stringify({ rules: [rule] }))
      const recall: Call = { name: 'recall', args: { text: 'question 5 of s7.' } }
      return calls(scene, [[recall, 'Found s7']], ...patchesOf([writePackage(scene, 'recall', recallPlugin)]))
    },
  },
  compact: {
    label: 'Compact a session of N steps',
    size: 400,
    async measure(scene, size) {
      storeSession(scene, 'long', size)
      const { requests } = await scene.model(() => ({ text: 'The notes.' }))
      const cost = await scene.cordon('run', '--resume', 'long', '/compact')
      await scene.cordon('run', '--resume', 'long', 'Go on.')
      const { raw } = requests.at(-1)!
      check(raw.includes('The notes.') && !raw.includes('make part-1"'), 'The history was not compacted')
      return cost
    },
  },
  file: {
    label: '`read` the end of a file of N MB and `edit` it: the calls',
    size: 5,
    measure(scene, size) {
      const lines = (size * megabyte) / 50
      scene.write('big.txt', `${`${'x'.repeat(49)}\n`.repeat(lines)}the end\n`)
      const edit = { file_path: 'big.txt', old_string: 'the end', new_string: 'a new end' }
      return calls(scene, [
        [{ name: 'read', args: { file_path: 'big.txt', offset: lines } }, 'the end'],
        [{ name: 'edit', args: edit }, 'big.txt'],
        [bash('tail -n 1 big.txt'), 'a new end'],
      ])
    },
  },
  output: {
    label: 'A command that prints N MB: the call',
    size: 100,
    measure: (scene, size) => calls(scene, [[bash(`yes | head -c ${size * megabyte}; echo the end`), 'the end']]),
  },
  grep: {
    label: '`grep` in N files: the call',
    size: 5000,
    measure(scene, size) {
      repeat(size, (n) => scene.write(`package-${n % 100}/module-${n % 2500}/${n}.ts`, 'export {}\n'.repeat(50)))
      scene.write('package-50/needle.ts', 'needle\n')
      return calls(scene, [[{ name: 'grep', args: { pattern: 'needle' } }, 'needle.ts']])
    },
  },
  download: {
    label: 'Download N MB through the egress gate: the call',
    size: 20,
    async measure(scene, size) {
      const pieces = Array<Buffer>(size).fill(Buffer.alloc(megabyte, 'data'))
      const server = scene.endings.use(createServer((_, response) => Readable.from(pieces).pipe(response)))
      await once(server.listen(0, '127.0.0.1'), 'listening')
      const host = `127.0.0.1:${(server.address() as AddressInfo).port}`
      return calls(scene, [[bash(`curl -sS http://${host}/ | wc -c`), `${size * megabyte}`]], '--allow-host', host)
    },
  },
  echo: {
    label: "The echo of a key in the web app's terminal, at 10 keys a second, after N MB of output",
    size: 0.2,
    async measure(scene, size) {
      const { call, create } = await serve(scene)
      const terminal = { session: await create(), id: 'bench' }
      let hear = (_text: string): void => {}
      const typing = (keys: string, expected: string): Promise<number> =>
        new Promise((resolve, reject) => {
          const startedAt = performance.now()
          let shown = ''
          hear = (text) =>
            (shown = shown.slice(-20) + text).includes(expected) && resolve(performance.now() - startedAt)
          if (keys) call('typeInTerminal', { ...terminal, keys }).catch(reject)
        })
      call('terminal', { ...terminal, cols: 80, rows: 24 }, (text) => void hear(text)).catch(() => {})
      await typing('', '$ ')
      await typing(`yes ${'x'.repeat(70)} | head -c ${size * megabyte}; echo do''ne\n`, 'done')
      const echoesMs = []
      for (const key of 'abcdfghijk') echoesMs.push(await sleep(100).then(() => typing(key, key)))
      return { ms: median(echoesMs) }
    },
  },
  paint: {
    label: "The web app's first paint of its list, with N stored sessions of 100 steps",
    size: 200,
    async measure(scene, size) {
      storeSession(scene, 'first', 100)
      repeat(size - 1, (n) => linkSession(scene, 'first', `s${n}`))
      const { url } = await serve(scene)
      const { chromium } = await import('playwright-core')
      await using browser = await chromium.launch({
        executablePath: process.env.CORDON_TEST_CHROMIUM ?? '/usr/bin/chromium',
      })
      const page = await browser.newPage()
      const startedAt = performance.now()
      await page.goto(url.href)
      await page.getByText('Question 1 of').first().waitFor()
      return { ms: performance.now() - startedAt }
    },
  },
}

/** `only` names some of the features. */
export async function run(only?: string[]): Promise<void> {
  // Every scene gets the caches that a user's first run leaves.
  await using first = new Scene()
  await first.steps([])
  const row = table('Feature', 'N', 'ms', 'At 10 × N', 'Growth', 'MiB', 'At 10 × N')
  for (const { label, size, measure } of pick(features, only)) {
    const costs = []
    for (const each of size ? [size, 10 * size] : [0]) {
      await using scene = new Scene()
      cpSync(join(first.home, 'cache'), join(scene.home, 'cache'), { recursive: true })
      costs.push(await measure(scene, each))
    }
    const [small, large] = costs as [Cost, Cost?]
    row(label, size, small.ms, large?.ms, large && times(large.ms / small.ms), small.peakMib, large?.peakMib)
  }
}
