import { stripVTControlCharacters } from 'node:util'

// Control characters move the cursor and bidirectional marks reorder a line, so either could forge what the user reads.
const unprintable = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069\u2028\u2029]/gu

/** Untrusted text made safe for a terminal. Line feeds and tabs stay. */
export function plain(text: string): string {
  return stripVTControlCharacters(text).replace(unprintable, '')
}

/** Untrusted text on a single line, so that it cannot pass for a line of ours. */
export function oneLine(text: string, maxLength: number = 2000): string {
  const line = plain(text.slice(0, maxLength * 4))
    .replace(/\s+/g, ' ')
    .trim()
  return line.length > maxLength ? `${line.slice(0, maxLength - 1)}…` : line
}
