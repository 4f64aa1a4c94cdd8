// What a third party's plugin costs: to mount, to keep, to call, and to ask before each call.
import { once } from 'node:events'
import { Bundler } from '../host/bundler/bundler.ts'
import type { Call } from '../tests/support/model-server.ts'
import { pssMib } from './support/processes.ts'
import { bin, Scene } from './support/scene.ts'
import { patchesOf, repeat, toolPlugin, writePackage } from './support/stand-ins.ts'
import { check, median, table, times } from './support/table.ts'

const rounds = 3
const pluginCount = 200
const callCount = 50

/** The time to the first request, and the memory then. */
async function start(scene: Scene, folders: string[]): Promise<{ ms: number; mib: number }> {
  let mib = 0
  const { requests } = await scene.model(() => ((mib = pssMib(child.pid!)), { text: 'Done.' }))
  const startedAt = performance.now()
  const child = scene.start([bin, 'run', ...patchesOf(folders), 'Do the task.'])
  await once(child, 'exit')
  const offered = requests[0]?.body.tools!.filter((tool) => tool.function.name.startsWith('tool_')).length
  check(offered === folders.length, `${offered} of ${folders.length} tools were offered: ${child.stderr.read()}`)
  return { ms: requests[0]!.arrivedAt - startedAt, mib }
}

/** Against a start with one plugin, which pays for the runner that they share. */
export async function mounting(): Promise<void> {
  await using scene = new Scene()
  const folders = repeat(pluginCount + 1, (n) => writePackage(scene, `p${n}`, toolPlugin(`tool_${n}`, 'isolate')))
  // The first start bundles them.
  await start(scene, folders)
  const { code } = await new Bundler(scene.home).bundle(`${folders[0]}/index.js`)
  const bare = [`${import.meta.dirname}/support/bare-isolates.ts`, `${pluginCount}`, scene.write('../bundle.js', code)]
  const [mountMs, bareMs, eachMb]: [number[], number[], number[]] = [[], [], []]
  for (let round = 0; round < rounds; round++) {
    const [one, all] = [await start(scene, folders.slice(0, 1)), await start(scene, folders)]
    mountMs.push(all.ms - one.ms)
    eachMb.push((((all.mib - one.mib) / pluginCount) * 2 ** 20) / 1e6)
    bareMs.push(Number((await scene.node(['--no-node-snapshot', ...bare])).stdout))
  }
  const row = table('Isolate plugins', 'Figure', 'Target')
  row('One more, MB of PSS', median(eachMb).toFixed(2), 2.5)
  row(`${pluginCount} more at the start, ms`, median(mountMs), '')
  row(`${pluginCount} bare isolates with the same code, ms`, median(bareMs), '')
  row('Mounting against bare isolates', times(median(mountMs) / median(bareMs)), '2×')
}

const listener = `export function apply(ctx) {
  ctx.on('tools/pre-execute', async (exec, next) =>
    exec.arguments.file_path === ctx.fiber.name ? { kind: 'deny', reason: 'Heard by ' + ctx.fiber.name } : next())
}`

export async function calling(): Promise<void> {
  await using plain = new Scene()
  await using guarded = new Scene()
  const cells = ['isolate', 'worker'] as const
  const flags = patchesOf(cells.map((cell) => writePackage(plain, cell, toolPlugin(cell, cell))))
  const guards = repeat(10, (n) => `guard${n}`)
  const packages = guards.map((name) =>
    writePackage(guarded, name, listener.replaceAll('ctx.fiber.name', `'${name}'`), ['tools:guard']),
  )
  await guarded.cordon('plugin', 'add', '--yes', ...packages)
  for (const name of guards) await guarded.cordon('plugin', 'grant', name, 'tools:guard')

  const read = (file_path: string): Call => ({ name: 'read', args: { file_path } })
  const reads = repeat(callCount, (n): [Call, string] => [read(`${n}.txt`), `File ${n}.`])
  for (const scene of [plain, guarded]) repeat(callCount, (n) => scene.write(`${n}.txt`, `File ${n}.\n`.repeat(20)))
  const callsOf = (name: string): [Call, string][] =>
    repeat(callCount, (n) => [{ name, args: { text: `${n}` } }, `${name}:${n}`])
  const refused = guards.map((name): [Call, string] => [read(name), `Heard by ${name}`])
  const cases: [label: string, run: () => ReturnType<Scene['steps']>, target: string][] = [
    ['Built-in `read`', () => plain.steps(reads, ...flags), ''],
    ["A third party's tool, in an isolate", () => plain.steps(callsOf('isolate'), ...flags), '1×'],
    ['The same in a worker', () => plain.steps(callsOf('worker'), ...flags), '1×'],
    ['`read` past ten plugins that listen on `tools/pre-execute`', () => guarded.steps([...reads, ...refused]), '1.5×'],
  ]
  const gaps = cases.map((): number[] => [])
  for (let round = 0; round < rounds; round++) {
    for (const [index, [, run]] of cases.entries()) gaps[index]!.push(median((await run()).gapsMs.slice(0, callCount)))
  }
  const row = table('Step', 'Gap, ms', 'Against `read`', 'Target')
  for (const [index, [label, , target]] of cases.entries()) {
    row(label, median(gaps[index]!), times(median(gaps[index]!) / median(gaps[0]!)), target)
  }
}
