import { HarnessError, isInside, type FsErrorCode, type FsTarget } from '../../sdk/index.ts'

export class FsError extends HarnessError {
  constructor(code: FsErrorCode, message: string) {
    super(message, code)
    this.name = 'FsError'
  }
}

export function megabytes(bytes: number): string {
  return `${Number((bytes / 2 ** 20).toFixed(1))} MB`
}

/** Says what a system error means for someone who cannot see how the sandbox is mounted. */
export function explain(error: unknown, { targetKey, displayPath }: FsTarget, action: 'read' | 'write'): unknown {
  if (error instanceof HarnessError || !(error instanceof Error)) return error
  const workspace = process.cwd()
  const inWorkspace = isInside(workspace, targetKey)
  const cannot = (code: FsErrorCode, why: string): FsError =>
    new FsError(code, `Cannot ${action} ${displayPath}: ${why}`)
  const unseen = `Outside the workspace (${workspace}), the sandbox shows only system folders and its own home and /tmp.`
  const unwritable = `it is outside the workspace. The sandbox can write only to ${workspace}, its own home and /tmp.`

  switch ((error as NodeJS.ErrnoException).code) {
    case 'ENOENT':
      return cannot('FS_NOT_FOUND', `it does not exist. ${inWorkspace ? 'Check the path.' : unseen}`)
    case 'ENOTDIR':
    case 'EEXIST':
      return cannot('FS_NOT_DIRECTORY', 'the path treats a file as a directory.')
    case 'EROFS':
    case 'EBUSY':
      return cannot(
        'FS_SANDBOX_DENIED',
        inWorkspace
          ? "this session's policy makes it read-only, for commands too. Tell the user what you wanted to change."
          : unwritable,
      )
    case 'EACCES':
    case 'EPERM':
      if (inWorkspace) return cannot('FS_PERMISSION_DENIED', 'the permissions of the file or its folder forbid it.')
      return cannot('FS_SANDBOX_DENIED', action === 'write' ? unwritable : `permission is denied. ${unseen}`)
    case 'ELOOP':
      return cannot('FS_IO_ERROR', 'its symbolic links form a loop.')
    case 'ENAMETOOLONG':
      return new FsError('FS_IO_ERROR', `Cannot ${action} ${displayPath.slice(0, 80)}...: the path is too long.`)
    case 'ENOSPC':
    case 'EDQUOT':
      return cannot('FS_IO_ERROR', 'the disk is full. The file is unchanged.')
    default:
      return cannot(error.name === 'AbortError' ? 'FS_ABORTED' : 'FS_IO_ERROR', error.message)
  }
}
