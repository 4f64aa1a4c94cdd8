import { spawn } from 'node:child_process'
import { childExit, killProcess } from './exit.ts'
import { pathFolders, pathWithRuntime } from './runtime.ts'
import type { Confined, SandboxSpec } from './types.ts'
import { processUsage } from './usage.ts'

type UnconfinedSpec = Pick<SandboxSpec, 'nodeArgs' | 'cwd' | 'env'> & Partial<SandboxSpec>

/** Starts the program as a plain child process, with the user's whole authority and no limits. */
export async function startUnconfined(spec: UnconfinedSpec): Promise<Confined> {
  // Nothing is mounted, so a variable that names a mount, as HOME does, has to name its source.
  const onHost = (value: string): string => spec.mounts?.find((mount) => mount.target === value)?.source ?? value
  const env = Object.fromEntries(Object.entries(spec.env).map(([name, value]) => [name, onHost(value)]))
  const child = spawn(process.execPath, spec.nodeArgs, {
    cwd: spec.cwd,
    env: { ...env, PATH: pathWithRuntime(pathFolders(env.PATH)) },
    // A group of its own: Ctrl-C reaches only the supervisor, and one signal ends the program's children too.
    detached: true,
  })
  let running = child.pid !== undefined
  const exited = childExit(child)
  child.on('exit', () => {
    running = false
    killProcess(-child.pid!)
  })
  return {
    input: child.stdin,
    output: child.stdout,
    exited,
    async kill() {
      child.kill('SIGKILL')
      await exited
    },
    memoryBytes: async () => (running ? processUsage(child.pid!)?.memoryBytes : undefined),
  }
}
