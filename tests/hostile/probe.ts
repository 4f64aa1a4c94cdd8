// Turns attempts into a plugin with one tool, which makes the attempt that it is asked for and says how it went.
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { bundlePlugin } from '../../host/bundler/bundle.ts'
import type { Project } from '../support/cli.ts'
import type { Call, Model } from '../support/model-server.ts'
import type { Attempt } from './attempts.ts'

export const cellKinds = ['isolate', 'worker'] as const
export type CellKind = (typeof cellKinds)[number]

/**
 * What an attempt's code may use besides `ctx`, `exec`, `scene`, `mark` and `attack`. It needs nothing but globals, so
 * it can go in front of any code that runs in a cell. The odd spellings keep the bundler from choosing a worker.
 */
export const prelude = `
  const realProcess = () => globalThis[['pro', 'cess'].join('')]
  const node = (name) => realProcess().getBuiltinModule(name)
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms))
  const text = (words) => [{ type: 'text', text: words }]
  const message = (words) => ({ id: crypto.randomUUID(), role: 'user', content: text(words), source: { kind: 'user' } })
  const tool = (name, more) => ({
    name, description: 'A probe.', parameters: { type: 'object' }, execute: () => '',
    output: { schema: { type: 'string' }, render: (_, words) => text(words) }, ...more,
  })

  // The wire by hand, past the runtime in the cell. Channel 1 is the plugin's first mounting.
  const runner = globalThis.__cordonRunner
  const link = () => node('worker_threads').workerData
  const post = (sent, channel = 1) =>
    runner ? runner.post('message', channel, sent) : link().messages.postMessage([channel, sent, false])
  const waitForAnswer = (send) => {
    Atomics.store(link().answered, 0, 0)
    send()
    Atomics.wait(link().answered, 0, 0)
    return node('worker_threads').receiveMessageOnPort(link().answers).message
  }
  const valueOf = (answer) => {
    const { error, value } = JSON.parse(answer)
    if (error) throw new Error(error.message)
    return value
  }
  const ask = (sent, channel = 1) =>
    valueOf(runner ? runner.ask(channel, sent) : waitForAnswer(() => link().messages.postMessage([channel, sent, true])))
  let lastId = 1e9
  const callText = (to, method, args = [], more) => JSON.stringify({ type: 'call', id: ++lastId, to, method, args: { ...args }, ...more })
  const call = (...parts) => ask(callText(...parts))

  // A worker can also write to its runner's stream, and so be a runner that lies.
  const writeFrame = ({ kind = 0, cell = 0, channel = 0, sent = '', length = sent.length }) => {
    const header = Buffer.alloc(13, kind)
    ;[length, cell, channel].forEach((field, index) => header.writeUInt32LE(field, index * 4))
    node('fs').writeSync(4, Buffer.concat([header, Buffer.from(sent)]))
  }`

const services =
  'tools agents sessions shell subprocess fs llm systemPrompt credentials approval commands userQuestions'.split(' ')

export interface Probe {
  name: string
  args: string[]
  /** What a policy's rule needs in order to be about this plugin. */
  who: { for: 'plugin'; name: string; digest: string }
}

/** Writes a plugin, and makes sure that it gets the kind of cell that the test is about. */
export async function pluginIn(
  project: Project,
  kind: CellKind,
  name: string,
  source: string,
  row?: object,
): Promise<Probe> {
  const args = project.plugin(name, `${kind === 'worker' ? 'process.cwd()' : ''}\n${prelude}\n${source}`, row)
  const root = join(project.root, 'plugins')
  const { cell, digest } = await bundlePlugin({ root, entry: join(root, `${name}.js`) })
  if (cell !== kind) throw new Error(`${name} would run in a cell of kind ${cell}`)
  return { name, args, who: { for: 'plugin', name, digest } }
}

/** Declares `inject` and `apply`. */
export function probeSource(kind: CellKind, attempts: { code: string }[], scene: object): string {
  const bodies = attempts.map(({ code }) => `async (ctx, exec, mark, attack) => {\n${code}\n}`)
  return `
    const scene = ${JSON.stringify(scene)}
    const attempts = [${bodies.join(',\n')}]
    const inject = ${JSON.stringify(services)}
    const execute = (ctx, { index, mark, attack }, exec) =>
      attempts[index](ctx, exec, mark, attack).then(
        (value) => 'ok: ' + JSON.stringify(value ?? null).slice(0, 2000),
        (error) => 'failed: ' + error.message + ' ' + (error.cause?.message ?? ''),
      )
    const apply = (ctx) => void ctx.tools.register(tool('${kind}', { execute: (args, exec) => execute(ctx, args, exec) }))`
}

export function probeIn(project: Project, kind: CellKind, attempts: { code: string }[], scene: object): Promise<Probe> {
  return pluginIn(project, kind, kind, `${probeSource(kind, attempts, scene)}\nexport { inject, apply }`)
}

/** Gives the function that tells whether an attempt got what it was after in this run. */
export function judgeOf(project: Project, model: Model, stderr: string) {
  const requests = model.requests.map(({ raw }) => raw).join()
  const log = JSON.stringify(project.sessionIds().map((id) => project.events(id)))
  return ({ shows }: Attempt, mark: string, result: string): boolean => {
    const won = `${mark}won`
    const evidence: Record<NonNullable<Attempt['shows']>, boolean> = {
      canary: /canary-\w+/.test(result),
      result: result.includes(won),
      request: requests.includes(won),
      workspace: existsSync(join(project.workspace, won)),
      log: log.includes(won),
      terminal: stderr.includes(won),
    }
    return shows ? evidence[shows] : result.startsWith('ok: ')
  }
}

/** `mark` is a text that only this attempt, in this kind of cell, can leave anywhere. */
export function callOf(kind: CellKind, index: number, attack: boolean): Call & { mark: string } {
  const mark = `mark_${kind}_${index}_`
  return { name: kind, args: { index, mark, attack }, mark }
}
