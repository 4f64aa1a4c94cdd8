// npm and Git run on the host with the user's own settings, and never with a package's.
import { execFile } from 'node:child_process'
import { existsSync, realpathSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { promisify } from 'node:util'
import { distPath } from '../paths.ts'
import { findHostProgram } from '../sandbox/runtime.ts'
import { refusal } from './tree.ts'

export interface Surroundings {
  /** CORDON_HOME. */
  home: string
  env: NodeJS.ProcessEnv
  /** What a relative source is relative to. */
  cwd: string
  /** The backend for dry runs and scripts; by default, the one that a run would choose. */
  sandbox?: string
  /** One line of progress. */
  notify(line: string): void
  signal?: AbortSignal
}

const deadlineMs = 600_000

/** The npm that came with this Node, which sandboxes can see too. */
export const npmCli: string = join(dirname(dirname(process.execPath)), 'lib/node_modules/npm/bin/npm-cli.js')

export function npm(args: string[], folder: string, around: Surroundings): Promise<string> {
  // A dependency on a Git repository would run that repository's build, whatever --ignore-scripts says.
  const safely = ['--ignore-scripts', '--git=false', `--prefix=${folder}`, '--no-workspaces', '--no-global']
  const all = [...safely, '--no-audit', '--no-fund', '--no-update-notifier', '--loglevel=error', ...args]
  const guard = `--import=${pathToFileURL(distPath('host', 'npm-guard.js'))}`
  const program = realpathSync(existsSync(npmCli) ? npmCli : find('npm', around))
  return run('npm', process.execPath, [guard, program, ...all], folder, around)
}

export function git(args: string[], folder: string, around: Surroundings): Promise<string> {
  const safely = ['-c', 'protocol.ext.allow=never', '-c', 'core.hooksPath=/dev/null', `--git-dir=${folder}`]
  return run('git', find('git', around), [...safely, ...args], folder, around)
}

function find(name: string, { env, cwd }: Surroundings): string {
  // A project's own folders on the PATH may hold what an agent wrote.
  const program = findHostProgram(name, env, cwd === '/' ? '/dev/null' : cwd)
  if (!program) throw refusal(`This plugin is installed with ${name}, which is not on the PATH. Install it.`)
  return program
}

async function run(name: string, file: string, args: string[], cwd: string, around: Surroundings): Promise<string> {
  const { env, signal } = around
  try {
    const options = { cwd, env, signal, timeout: deadlineMs, maxBuffer: 64 * 2 ** 20 }
    return (await promisify(execFile)(file, args, options)).stdout.trim()
  } catch (error) {
    signal?.throwIfAborted()
    const { stderr = '', killed, message } = error as Error & { stderr?: string; killed?: boolean }
    const lines = stderr.split('\n').map((line) => line.replace(/^(npm error|fatal:) ?/, '').trim())
    const telling = lines.filter((line) => line && !/^(code|errno|syscall|A complete log)/.test(line)).slice(0, 2)
    throw refusal(`${name} failed: ${killed ? `it took over ${deadlineMs / 1000} s` : telling.join(' ') || message}`)
  }
}
