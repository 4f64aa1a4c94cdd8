// Bash on top of `subprocess`: commands run wherever that provider runs them.
import { resolveShellRequest, shellLimits } from '../../sdk/index.ts'
import type { Context, RunSpec, ShellProvider, ShellSpec } from '../../sdk/index.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import { unattended } from '../shared/unattended.ts'

export const name = 'shell'
export const inject = ['subprocess']

const spill = { maxBytes: fixedLimits.savedOutputBytes }

function toProcess(spec: ShellSpec): Omit<RunSpec, 'timeoutMs'> {
  return {
    argv: ['bash', '--norc', '-c', '--', spec.command],
    cwd: spec.workdir,
    env: { ...unattended, ...spec.env, ...spec.dshEnv },
    stdio: {
      stdin: spec.stdin === undefined ? 'ignore' : { data: spec.stdin },
      stdout: { maxBytes: spec.stdoutMaxBytes, spill },
      stderr: { maxBytes: shellLimits.outputBytes, spill },
    },
    signal: spec.signal,
    sandboxPolicy: spec.sandboxPolicy,
  }
}

export function apply(ctx: Context): void {
  const provider: ShellProvider = {
    async run(request) {
      const spec = resolveShellRequest(request)
      const { timeoutMs } = spec
      return { ...(await ctx.subprocess.run({ ...toProcess(spec), timeoutMs })), timeoutMs }
    },
    launch: (request) => ctx.subprocess.launch(toProcess(resolveShellRequest(request))),
    terminate: (id, signal) => ctx.subprocess.terminate(id, signal),
  }
  ctx.reflect.provide('shell', provider)
}
