import { mkdirSync, readFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { exitCodes, UserError } from '../errors.ts'
import { oneLine } from '../terminal-text.ts'

/** The text of a state file, or undefined when there is none. */
export function readIfPresent(file: string): string | undefined {
  try {
    return new TextDecoder().decode(readFileSync(file))
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === 'ENOENT') return undefined
    throw fileError(file, 'read', cause)
  }
}

/** Replaces a state file in one step. Only its owner can read it. */
export async function writePrivateFile(file: string, text: string): Promise<void> {
  const { default: writeFileAtomic } = await import('write-file-atomic')
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 })
    await writeFileAtomic(file, text, { mode: 0o600 })
  } catch (cause) {
    throw fileError(file, 'written', cause)
  }
}

export function fileError(file: string, verb: 'read' | 'written', cause: unknown): UserError {
  if (cause instanceof UserError) return cause
  const reason = (cause as NodeJS.ErrnoException).code ?? String(cause)
  const remedy = reason === 'ENOSPC' ? 'Free some disk space.' : 'Check its path and permissions.'
  return new UserError(oneLine(`${file} cannot be ${verb} (${reason}). ${remedy}`), exitCodes.failed, { cause })
}
