// Redaction knows only whole secrets, so whoever shortens a text leaves out the word that the cut falls in.
// Matching parts of secrets instead would let anyone who sees the outcome guess one a character at a time.

const wordCharacter = /[\w+/=.%~:@!#$&*?^|\\-]/
/** One character this many times over is padding or a ruler, and ends a word as a space does. */
const fillerLength = 16

function isFiller(text: string, start: number): boolean {
  return start >= 0 && text.startsWith(text[start]!.repeat(fillerLength), start)
}

/** What to keep of the text that comes before a cut. */
export function beforeCut(text: string): string {
  let end = text.length
  while (end > 0 && wordCharacter.test(text[end - 1]!) && !isFiller(text, end - fillerLength)) end--
  return text.slice(0, end)
}

/** What to keep of the text that comes after a cut. */
export function afterCut(text: string): string {
  let start = 0
  while (start < text.length && wordCharacter.test(text[start]!) && !isFiller(text, start)) start++
  return text.slice(start)
}

/** At most `length` characters from the start of a text. */
export function startOf(text: string, length: number): string {
  return text.length <= length ? text : beforeCut(text.slice(0, length)).toWellFormed()
}

/** At most `length` characters from the end of a text. */
export function endOf(text: string, length: number): string {
  return text.length <= length ? text : afterCut(text.slice(-length)).toWellFormed()
}
