import { accessSync, constants, statSync, type Stats } from 'node:fs'
import { delimiter, resolve } from 'node:path'
import { HarnessError } from '../../sdk/index.ts'

/** Finds a program as a shell would, given a PATH. */
export function findProgram(program: string, path: string = ''): string | undefined {
  const folders = program.includes('/') ? ['.'] : path.split(delimiter)
  return folders.map((folder) => resolve(folder, program)).find((file) => executableEntry(file)?.isFile())
}

/** Why no program can start in `cwd`, if none can. */
export function unusableFolder(cwd: string | undefined): HarnessError | undefined {
  if (!cwd || executableEntry(cwd)?.isDirectory()) return undefined
  const message = `Cannot run in ${cwd}: the sandbox has no such directory. The workspace is ${process.cwd()}.`
  return new HarnessError(message, 'SPAWN_FAILED')
}

function executableEntry(path: string): Stats | undefined {
  try {
    accessSync(path, constants.X_OK)
    return statSync(path)
  } catch {
    return undefined
  }
}
