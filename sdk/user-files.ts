// Instructions, skills and commands are held to the same limits whether they are the user's or the project's.
import type { UserFile } from './contracts/user-files.ts'
import { fixedLimits } from './limits.ts'

export const userFileLimits = {
  ...fixedLimits.userFiles,
  tooLarge: `it is over ${fixedLimits.userFiles.bytes / 1024} KiB. Move the details to other files, and name them in it`,
}

export function decodeUserFile(path: string, bytes: Uint8Array): UserFile {
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes)
    if (!text.includes('\0')) return { path, text: text.replace(/\r\n?/g, '\n') }
  } catch {
    // The same advice fits.
  }
  return { path, problem: 'it is not UTF-8 text. Save it as UTF-8' }
}
