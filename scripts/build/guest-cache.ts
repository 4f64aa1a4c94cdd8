// V8's code cache for the runtime of an isolate. A cache made after the runtime has worked holds the functions that a
// start needs, which every isolate would otherwise compile again. Another V8 refuses the cache and compiles the source.
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { createContext, Script } from 'node:vm'

const plugin = `({ inject: ['tools'], apply(ctx) {
  ctx.on('agent/status', () => {})
  ctx.tools.register({ name: 'tool', parameters: {}, execute() {}, output: { schema: {}, render() {} } })
} })`

export async function writeGuestCache(guestDir: string): Promise<void> {
  const script = new Script(readFileSync(join(guestDir, 'isolate.js'), 'utf8'), { filename: 'cordon:guest' })
  const __cordonRunner = { post() {}, ask: () => '{"type":"ok"}', call() {} }
  const receive = script.runInContext(createContext({ __cordonRunner })) as (kind: string, value: unknown) => void
  const spec = { offers: [{ name: 'tools' }], sharesEvents: false }
  receive('load', plugin)
  receive('messages', [[1, JSON.stringify({ type: 'call', id: 1, to: 'mount', method: 'start', args: [spec] })]])
  await nextTurn()
  writeFileSync(join(guestDir, 'isolate.cache'), script.createCachedData())
}
