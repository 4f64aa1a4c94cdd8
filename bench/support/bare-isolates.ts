// node --no-node-snapshot bare-isolates.ts COUNT BUNDLE
// The floor under a mounting: isolates that evaluate a cell's runtime, from its code cache, and a plugin's bundle.
import { readFileSync } from 'node:fs'
import ivm from 'isolated-vm'
import { distPath } from '../../host/paths.ts'
import { check } from './table.ts'

const runtime = readFileSync(distPath('guest', 'isolate.js'), 'utf8')
const cachedData = new ivm.ExternalCopy(new Uint8Array(readFileSync(distPath('guest', 'isolate.cache'))).buffer)
const bundle = readFileSync(process.argv[3]!, 'utf8')

async function evaluate(): Promise<ivm.Isolate> {
  const isolate = new ivm.Isolate()
  const context = await isolate.createContext()
  await context.eval('globalThis.__cordonRunner = { post() {}, ask() {}, call() {} }')
  await (await isolate.compileScript(runtime, { cachedData })).run(context)
  const found: unknown = await context.evalClosure(
    'return Promise.resolve((0, eval)($0)).then((plugin) => typeof plugin.apply)',
    [bundle],
    { result: { promise: true } },
  )
  check(found === 'function', 'The bundle gave no plugin')
  return isolate
}

await evaluate()
const startedAt = performance.now()
await Promise.all(Array.from({ length: Number(process.argv[2]) }, evaluate))
console.log(performance.now() - startedAt)
