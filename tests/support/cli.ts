// Drives the built command in a scratch project, with a home of its own, against a scripted model.
import { spawn, type ChildProcess } from 'node:child_process'
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { text } from 'node:stream/consumers'
import { onTestFinished } from 'vitest'
import { noDockerEnv } from './docker.ts'
import { startModel, toolResults, type Call, type Model, type Script } from './model-server.ts'

/** The slow checks name an installed copy. */
export const bin = process.env.CORDON_TEST_BIN ?? join(import.meta.dirname, '../../bin/cordon.js')
export const testKey = 'sk-test-4f9a1c77e2b05d38'

export interface Outcome {
  code: number | null
  stdout: string
  stderr: string
}

export interface RunOptions {
  args?: string[]
  env?: Record<string, string | undefined>
  input?: string | Buffer
}

/** Everything is removed when the test that made it ends. */
export class Project {
  /** Holds the workspace and the home. Its other files are outside both. */
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), 'cordon-test-')))
  readonly workspace = join(this.root, 'workspace')
  readonly home = join(this.root, 'cordon-home')
  readonly env: Record<string, string | undefined>
  /** Who runs the command, if not this process's user. */
  user?: { uid: number; gid: number }

  /** `files` are relative to the workspace; `env` is usually a backend's. */
  constructor(files: Record<string, string> = {}, env: Record<string, string> = {}) {
    const HOME = join(this.root, 'user')
    for (const folder of [this.workspace, this.home, HOME]) mkdirSync(folder)
    for (const [path, content] of Object.entries(files)) this.write(path, content)
    // Nothing listens on port 1, so a test that forgets its model reaches no real one.
    const DEEPSEEK_BASE_URL = 'http://127.0.0.1:1/v1'
    this.env = { PATH: process.env.PATH, HOME, CORDON_HOME: this.home, DEEPSEEK_BASE_URL, ...noDockerEnv, ...env }
    onTestFinished(() => rmSync(this.root, { recursive: true, force: true }))
  }

  /** Gives the file's absolute path. Use `../` for a file outside the workspace. */
  write(path: string, content: string | Buffer): string {
    const file = join(this.workspace, path)
    mkdirSync(dirname(file), { recursive: true })
    writeFileSync(file, content)
    return file
  }

  read(path: string): string {
    return readFileSync(join(this.workspace, path), 'utf8')
  }

  /** Writes a plugin outside the workspace and a patch that mounts it. Gives the flags that apply the patch. */
  plugin(name: string, source: string, row: object = {}): string[] {
    this.write(`../plugins/${name}.js`, source)
    const patch = [{ insert: [{ id: name, name: `./${name}.js`, ...row }] }]
    return ['--patch', this.write(`../plugins/${name}.yml`, JSON.stringify(patch))]
  }

  /** Writes the user's policy. */
  policy(policy: object): void {
    this.write('../cordon-home/policy.yml', JSON.stringify(policy))
  }

  start(args: string[], { env, input }: RunOptions = {}): { child: ChildProcess; outcome: Promise<Outcome> } {
    const child = spawn(process.execPath, [bin, ...args], {
      ...this.user,
      cwd: this.workspace,
      env: { ...this.env, ...env },
    })
    child.stdin.on('error', () => {}).end(input)
    const closed = new Promise<number | null>((resolve) => child.on('close', resolve))
    onTestFinished(() => void child.kill('SIGKILL'))
    const outcome = Promise.all([closed, text(child.stdout), text(child.stderr)])
    return { child, outcome: outcome.then(([code, stdout, stderr]) => ({ code, stdout, stderr })) }
  }

  cordon(args: string[], options?: RunOptions): Promise<Outcome> {
    return this.start(args, options).outcome
  }

  /** Starts a scripted model and points this project's later commands at it. */
  async model(script: Script): Promise<Model> {
    const model = await startModel(script)
    onTestFinished(() => model.close())
    Object.assign(this.env, { DEEPSEEK_BASE_URL: model.url, DEEPSEEK_API_KEY: testKey })
    return model
  }

  /** `results` are the tool results in the last request. */
  async run(script: Script, options: RunOptions = {}): Promise<Outcome & { model: Model; results: string[] }> {
    const model = await this.model(script)
    const outcome = await this.cordon(['run', ...(options.args ?? []), 'do the task'], options)
    const last = model.requests.at(-1)
    return { ...outcome, model, results: last ? toolResults(last) : [] }
  }

  /** The model makes these calls, one in each step, and then answers "done". */
  calls(calls: Call[], options?: RunOptions): ReturnType<Project['run']> {
    return this.run([...calls.map((call) => ({ calls: [call] })), { text: 'done' }], options)
  }

  sessionIds(): string[] {
    return readdirSync(join(this.home, 'sessions'))
  }

  /** A session's events, without its header. */
  events(id = this.sessionIds()[0]!) {
    return jsonLines(readFileSync(join(this.home, 'sessions', id, 'events.jsonl'), 'utf8')).slice(1)
  }

  audit() {
    return jsonLines(readFileSync(join(this.home, 'audit.jsonl'), 'utf8'))
  }
}

export function jsonLines(lines: string) {
  return lines
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line))
}

export const bash = (command: string): Call => ({ name: 'bash', args: { command } })
