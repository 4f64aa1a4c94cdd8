// Real work through the real command: on each backend, as whoever runs the tests and, under root, as an ordinary user.
import { execFileSync, spawnSync } from 'node:child_process'
import { realpathSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect } from 'vitest'
import { bin, Project, type RunOptions } from './cli.ts'
import { describeBackends, type TestBackend } from './docker.ts'
import { toolResults, type Call } from './model-server.ts'

export const modules = realpathSync(join(import.meta.dirname, '../../node_modules'))

/** Makes one tool call as the model, and gives the text of its result. */
export type Use = (name: string, args?: object) => Promise<string>

export interface Agent {
  use: Use
  bash(command: string, more?: object): Promise<string>
}

export class Workbench extends Project {
  constructor(files: Record<string, string>, { env }: Pick<TestBackend, 'env'>, user?: Project['user']) {
    super(files, { ...env, GIT_CONFIG_NOSYSTEM: '1' })
    this.user = user
    this.write(
      '../user/.gitconfig',
      '[user]\nname = Ada\nemail = ada@example.test\n[protocol "file"]\nallow = always\n',
    )
  }

  /** What the test has written so far becomes the user's. */
  handOver(): void {
    if (this.user) execFileSync('chown', ['-hR', `${this.user.uid}:${this.user.gid}`, this.root])
  }

  /** Runs a command outside the sandbox, as the user. */
  onHost(command: string, cwd = this.workspace): string {
    this.handOver()
    return execFileSync('bash', ['-ec', command], {
      ...this.user,
      cwd,
      env: this.env,
      encoding: 'utf8',
      stdio: 'pipe',
    }).trim()
  }

  /** Shows the installed language servers in the sandbox, and puts them where a project's own would be. */
  lendLanguageServers(): void {
    const packages = ['typescript', 'typescript-language-server', 'pyright'].map((name) => join(modules, name))
    this.policy({ rules: [{ for: 'command', allow: { paths: packages } }] })
    const links = ['typescript-language-server', 'pyright-langserver'].map((name) =>
      realpathSync(join(modules, '.bin', name)),
    )
    this.onHost(
      `mkdir -p .venv/bin; ln -s ${links[0]} .venv/bin/typescript-language-server; ln -s ${links[1]} .venv/bin/pyright-langserver`,
    )
  }

  /** One run of the command, in which `work` plays the model. It has to end with exit code 0. */
  async session(work: (agent: Agent) => Promise<void>, options: RunOptions = {}) {
    this.handOver()
    let next = Promise.withResolvers<Call | undefined>()
    let result = Promise.withResolvers<string>()
    const model = await this.model(async (request, index) => {
      if (index > 0) result.resolve(toolResults(request).at(-1)!)
      const call = await next.promise
      next = Promise.withResolvers()
      return call ? { calls: [call] } : { text: 'done' }
    })
    const running = this.cordon(['run', ...(options.args ?? []), 'do the task'], options)
    const use: Use = (name, args = {}) => {
      result = Promise.withResolvers()
      next.resolve({ name, args })
      const endedEarly = running.then(({ stderr }) => Promise.reject(new Error(`The run ended early: ${stderr}`)))
      return Promise.race([result.promise, endedEarly])
    }
    try {
      await work({ use, bash: (command, more) => use('bash', { command, ...more }) })
    } finally {
      next.resolve(undefined)
      await running
    }
    const outcome = await running
    expect(outcome.code, outcome.stderr).toBe(0)
    return { ...outcome, model }
  }
}

export type NewWorkbench = (files?: Record<string, string>) => Workbench

export function describeWorkbenches(title: string, body: (workbench: NewWorkbench, backend: TestBackend) => void) {
  describeBackends(title, (backend) => {
    const isRoot = process.getuid!() === 0
    describe(isRoot ? 'as root' : 'as an ordinary user', () =>
      body((files = {}) => new Workbench(files, backend), backend),
    )
    if (!isRoot) return
    // The engine's socket belongs to the group that may use it.
    const gid =
      backend.name === 'docker'
        ? statSync(backend.env.DOCKER_HOST!.replace('unix://', ''), { throwIfNoEntry: false })?.gid
        : 4321
    const user = { uid: 4321, gid: gid ?? 4321 }
    const canRun = spawnSync(process.execPath, ['-e', 'fs.statSync(process.argv[1])', bin], user).status === 0
    describe.runIf(canRun)('as an ordinary user, who must be able to read this checkout', () =>
      body((files = {}) => new Workbench(files, backend, user), backend),
    )
  })
}
