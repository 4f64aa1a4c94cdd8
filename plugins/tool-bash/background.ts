import type { JobHooks, JobOutcome, ShellProcess } from '../../sdk/index.ts'

/** A running command as a job. */
export function jobOf(process: ShellProcess): JobHooks {
  function outcome(): JobOutcome {
    const { status, exitCode, signal } = process
    const detail = signal ? `signal: ${signal}` : exitCode === null ? undefined : `exit code: ${exitCode}`
    return { status: status === 'killed' ? 'killed' : 'completed', detail }
  }
  function readOutput(): string {
    const { delta, lossy, stdoutSpillPath, stderrSpillPath } = process.readOutput()
    const saved = [stdoutSpillPath, stderrSpillPath].filter(Boolean).join(' and ')
    return (lossy ? `[Some output is left out.${saved && ` It is saved in ${saved}`}]\n` : '') + delta
  }
  return { done: process.done.then(outcome), cancel: () => void process.kill(), readOutput }
}
