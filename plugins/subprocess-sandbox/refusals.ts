import { resolve } from 'node:path'
import { HarnessError, isInside, type SandboxPolicy, type SpawnSpec } from '../../sdk/index.ts'
import { unusableFolder } from '../shared/programs.ts'

/** A command gets the session's sandbox as it is, so a request for a tighter one cannot be kept. */
export function refuseNarrowerPolicy(policy: SandboxPolicy | undefined): void {
  if (policy === undefined || policy.mode === 'danger-full-access') return
  if (policy.mode === 'workspace-write' && isInside(resolve(policy.workspaceRoot ?? '.'), process.cwd())) return
  throw new HarnessError(
    "The command was not run: its sandboxPolicy is narrower than the session's sandbox, which cannot be narrowed " +
      'for one command. Leave sandboxPolicy out, or start the session with --policy read-only.',
    'SANDBOX_UNAVAILABLE',
  )
}

export function notFound(program: string): HarnessError {
  return new HarnessError(`No program named ${program} is installed in the sandbox.`, 'EXECUTABLE_NOT_FOUND')
}

export function explainSpawnFailure(error: NodeJS.ErrnoException, { argv, cwd }: SpawnSpec): HarnessError {
  const failed = (reason: string): HarnessError => new HarnessError(reason, 'SPAWN_FAILED')
  if (error.code === 'ERR_INVALID_ARG_VALUE') return failed('A command cannot be empty or contain a NUL character.')
  if (error.code === 'E2BIG') return failed('The command is too long to run. Write it to a file and run that.')
  if (error.code === 'EAGAIN') return failed('The sandbox has reached its limit of processes. Stop some and retry.')
  const unusable = unusableFolder(cwd)
  if (unusable) return unusable
  return error.code === 'ENOENT' ? notFound(argv[0]!) : failed(`Cannot start ${argv[0]}: ${error.message}`)
}
