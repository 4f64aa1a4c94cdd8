import type { ShellProcess, ShellProvider, ShellRequest, ShellSpec } from '../../../sdk/contracts/shell.ts'
import { resolveShellRequest, shellLimits } from '../../../sdk/shell-spec.ts'
import { followProcess, TextTail } from './remote-process.ts'

export const shellFacade = {
  resolve: (_remote: ShellProvider, request: ShellRequest): ShellSpec => resolveShellRequest(request),

  start(remote: ShellProvider, request: ShellRequest): ShellProcess {
    const spec = resolveShellRequest(request)
    const tails = { stdout: new TextTail(spec.stdoutMaxBytes), stderr: new TextTail(shellLimits.outputBytes) }
    const child = followProcess(remote.launch(spec), { tails })
    let offsets = { stdout: 0, stderr: 0 }
    let killed = false

    const handle: ShellProcess = {
      status: 'running',
      exitCode: null,
      signal: null,
      done: child.done.then(
        (outcome) => void Object.assign(handle, outcome, { status: killed || outcome.signal ? 'killed' : 'completed' }),
        (error: Error) => {
          tails.stderr.add({ text: error.message, truncated: false })
          handle.status = 'killed'
        },
      ),
      readOutput() {
        const stdout = tails.stdout.readFrom(offsets.stdout)
        const stderr = tails.stderr.readFrom(offsets.stderr)
        offsets = { stdout: stdout.nextOffset, stderr: stderr.nextOffset }
        const separator = stdout.text === '' || stdout.text.endsWith('\n') ? '' : '\n'
        return {
          delta: stdout.text + (stderr.text && `${separator}[stderr]\n${stderr.text}`),
          lossy: stdout.lossy || stderr.lossy,
          stdoutSpillPath: stdout.spillPath,
          stderrSpillPath: stderr.spillPath,
        }
      },
      kill() {
        if (handle.status !== 'running') return false
        killed = true
        // If the provider has gone, so has the command, and `done` says so.
        child.id.then((id) => remote.terminate(id, spec.signal)).catch(() => {})
        return true
      },
    }
    return handle
  },
}
