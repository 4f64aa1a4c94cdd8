// A scratch home and workspace in which the built command runs, against a scripted model and nothing else.
import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { text } from 'node:stream/consumers'
import { packageRoot } from '../../host/paths.ts'
import { startModel, type Call, type Model, type Script } from '../../tests/support/model-server.ts'
import { toolResults } from '../../tests/support/model-server.ts'
import { withPeak } from './processes.ts'
import { check } from './table.ts'

export const bin = join(packageRoot, 'bin', 'cordon.js')

export interface Cost {
  ms: number
  /** Of the whole process tree. */
  peakMib?: number
}

export class Scene implements AsyncDisposable {
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), 'cordon-bench-')))
  readonly workspace = join(this.root, 'project')
  readonly home = join(this.root, 'cordon-home')
  readonly env: Record<string, string | undefined> = {
    ...{ PATH: process.env.PATH, HOME: join(this.root, 'user'), CORDON_HOME: this.home },
    ...{ DEEPSEEK_API_KEY: 'sk-bench-0123456789abcdef', DEEPSEEK_BASE_URL: 'http://127.0.0.1:1/v1' },
    // With no engine, the sandbox is bubblewrap.
    DOCKER_HOST: 'unix:///dev/null/docker.sock',
  }
  readonly endings = new AsyncDisposableStack()

  constructor() {
    for (const folder of [this.workspace, this.home, this.env.HOME!]) mkdirSync(folder)
    this.endings.defer(() => rmSync(this.root, { recursive: true, force: true }))
  }

  /** `path` is relative to the workspace. Gives the absolute one. */
  write(path: string, content: string | Buffer): string {
    const file = join(this.workspace, path)
    mkdirSync(dirname(file), { recursive: true })
    writeFileSync(file, content)
    return file
  }

  /** Points later commands at this model. */
  async model(script: Script): Promise<Model> {
    const model = await startModel(script)
    this.endings.defer(() => model.close())
    this.env.DEEPSEEK_BASE_URL = model.url
    return model
  }

  /** Starts Node, and stops it when the scene ends. */
  start(argv: string[]): ChildProcessWithoutNullStreams {
    const child = spawn(process.execPath, argv, { cwd: this.workspace, env: this.env })
    const exited = once(child, 'exit')
    this.endings.defer(async () => void (child.kill('SIGINT'), await exited))
    return child
  }

  /** Runs Node to a clean exit. */
  async node(argv: string[]): Promise<Required<Cost> & { stdout: string }> {
    const startedAt = performance.now()
    const child = this.start(argv)
    child.stdin.end()
    const ending = Promise.all([once(child, 'close'), text(child.stdout), text(child.stderr)])
    const [[[code], stdout, stderr], peakMib] = await withPeak(child.pid!, ending)
    check(code === 0, `${argv.slice(0, 3).join(' ')} exited with ${code}\n${stderr.slice(-2000)}`)
    return { ms: performance.now() - startedAt, peakMib, stdout }
  }

  cordon(...args: string[]): ReturnType<Scene['node']> {
    return this.node([bin, ...args])
  }

  /** A run in which the model makes these calls, one in each step. Gives their gaps; each result must hold its text. */
  async steps(steps: [Call, string][], ...flags: string[]): Promise<Required<Cost> & { gapsMs: number[] }> {
    const calls = [{ name: 'bash', args: { command: 'true' } }, ...steps.map(([call]) => call)]
    const { requests } = await this.model([...calls.map((call) => ({ calls: [call] })), { text: 'Done.' }])
    const cost = await this.cordon('run', ...flags, 'Do the task.')
    // The first call only waits for the sandbox.
    const gapsMs = steps.map(([call, expected], index) => {
      const result = toolResults(requests[index + 2]!).at(-1)!
      check(result.includes(expected), `${call.name} did not give "${expected}": ${result}`)
      return requests[index + 2]!.arrivedAt - requests[index + 1]!.endedAt!
    })
    return { ...cost, gapsMs }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.endings.disposeAsync()
  }
}
