import type { ShellRequest, ShellSpec } from './contracts/shell.ts'
import { fixedLimits } from './limits.ts'

export const shellLimits = fixedLimits.shell

/** Fills in a request's defaults. Callers and providers of `shell` share it, so that they agree. */
export function resolveShellRequest(request: ShellRequest): ShellSpec {
  return {
    ...request,
    workdir: request.workdir || '.',
    timeoutMs: Math.min(request.timeoutMs || shellLimits.defaultTimeoutMs, shellLimits.maxTimeoutMs),
    stdoutMaxBytes: request.stdoutMaxBytes ?? shellLimits.outputBytes,
  }
}
