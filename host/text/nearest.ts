import { distance } from 'fastest-levenshtein'

const longestWord = 200

/** The candidate that `word` is most likely a misspelling of, or `undefined` when none is close. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  if (word.length > longestWord) return undefined
  const typed = word.toLowerCase()
  let best: string | undefined
  let bestDistance = Infinity
  for (const candidate of candidates) {
    if (candidate.length > longestWord) continue
    const known = candidate.toLowerCase()
    const edits = distance(typed, known)
    const shorter = Math.min(typed.length, known.length)
    const misspelt = edits < shorter && edits <= Math.max(2, Math.floor(typed.length / 3))
    const shortened = shorter >= 3 && (known.includes(typed) || typed.includes(known))
    if ((misspelt || shortened) && edits < bestDistance) [best, bestDistance] = [candidate, edits]
  }
  return best
}

/** The sentence that follows "Unknown …": the nearest match, or else the first few choices. */
export function suggest(word: string, candidates: Iterable<string>): string {
  const choices = [...candidates]
  const match = nearest(word, choices)
  if (match !== undefined) return `Did you mean "${match}"?`
  if (choices.length === 0) return 'There are none to choose from.'
  return `Choose from: ${choices.slice(0, 12).join(', ')}${choices.length > 12 ? ', …' : '.'}`
}
