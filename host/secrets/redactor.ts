// Invariant: however a text is cut into chunks, a stream gives exactly what `text` gives for the whole. It holds back
// only an ending that could still grow into a secret.

/** A shorter value, such as the placeholder key of a local model, would match ordinary words. */
export const minSecretLength = 8

/** In any encoding. Whoever stops reading a text reads this far past the cut, so that `startOf` can see a secret there. */
export const longestSecret = 64 * 1024

export interface RedactingStream {
  /** The part of the text so far that is safe to pass on. */
  write(chunk: string): string
  end(): string
}

interface Form {
  name: string
  text: string
}

export class Redactor {
  /** Longest first, so that a secret which starts with another is replaced whole. */
  readonly #forms: Form[] = []

  constructor(secrets: Iterable<readonly [name: string, value: string]> = []) {
    for (const [name, value] of secrets) this.add(name, value)
  }

  /** A secret stays known after it is replaced or unset: the old value may still work. */
  add(name: string, value: string): void {
    if (value.trim().length < minSecretLength) return
    for (const text of spellings(value.trim())) {
      if (!this.#forms.some((form) => form.text === text && form.name === name)) this.#forms.push({ name, text })
    }
    this.#forms.sort((a, b) => b.text.length - a.text.length)
  }

  /** One entry for each secret in the text: the names that its value is known by. */
  find(text: string | Buffer): string[][] {
    const found = this.#forms.filter((form) => text.includes(form.text))
    const names = [...Map.groupBy(found, (form) => form.text).values()].map((forms) => forms.map(({ name }) => name))
    return [...new Map(names.map((group) => [group.join(), group])).values()]
  }

  text(text: string): string {
    return this.#forms.some((form) => text.includes(form.text)) ? this.#scan(text, true).safe : text
  }

  /** The first `length` characters, or fewer if the cut would fall in a secret. It redacts nothing. */
  startOf(text: string, length: number): string {
    if (text.length <= length) return text
    const straddles = ({ text: secret }: Form): boolean =>
      text.slice(Math.max(0, length - secret.length + 1), length + secret.length - 1).includes(secret)
    for (let form; (form = this.#forms.find(straddles));) length = text.lastIndexOf(form.text, length - 1)
    return text.slice(0, length)
  }

  /** Redacts the strings and keys of JSON data. What holds no secret is returned as it is, not copied. */
  value<T>(value: T): T {
    if (typeof value === 'string') return this.text(value) as T
    if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return value
    if (Array.isArray(value)) {
      const items: unknown[] = value.map((item) => this.value(item))
      return items.every((item, index) => item === value[index]) ? value : (items as T)
    }
    const before = Object.entries(value)
    const after = before.map(([key, item]): [string, unknown] => [this.text(key), this.value(item)])
    const same = after.every(([key, item], index) => key === before[index]![0] && item === before[index]![1])
    return same ? value : (Object.fromEntries(after) as T)
  }

  stream(): RedactingStream {
    let held = ''
    const advance = (chunk: string, isLast: boolean): string => {
      const { safe, rest } = this.#scan(held + chunk, isLast)
      held = rest
      return safe
    }
    return { write: (chunk) => advance(chunk, false), end: () => advance('', true) }
  }

  #scan(text: string, isLast: boolean): { safe: string; rest: string } {
    const upcoming = this.#forms.map((form) => ({ form, at: text.indexOf(form.text) })).filter(({ at }) => at >= 0)
    let safe = ''
    let position = 0
    let undecided = isLast ? text.length : this.#undecidedFrom(text, 0)
    for (;;) {
      let first: (typeof upcoming)[number] | undefined
      for (const next of upcoming) {
        if (next.at >= 0 && next.at < position) next.at = text.indexOf(next.form.text, position)
        if (next.at >= 0 && next.at < (first?.at ?? undecided)) first = next
      }
      if (!first) return { safe: safe + text.slice(position, undecided), rest: text.slice(undecided) }
      safe += `${text.slice(position, first.at)}[redacted:${first.form.name}]`
      position = first.at + first.form.text.length
      if (position > undecided) undecided = this.#undecidedFrom(text, position)
    }
  }

  /** The first place, from `from` on, where the rest of the text is an unfinished secret. */
  #undecidedFrom(text: string, from: number): number {
    let earliest = text.length
    for (const { text: secret } of this.#forms) {
      let at = text.indexOf(secret[0]!, Math.max(from, text.length - secret.length + 1))
      while (at >= 0 && at < earliest && !secret.startsWith(text.slice(at))) at = text.indexOf(secret[0]!, at + 1)
      if (at >= 0 && at < earliest) earliest = at
    }
    return earliest
  }
}

/** The ways a secret travels by accident: as it is, in JSON, in a URL, and in base64 at each of the three alignments. */
function spellings(value: string): string[] {
  const bytes = Buffer.from(value)
  const base64 = [0, 1, 2].map((skip) => bytes.toString('base64', skip, bytes.length - ((bytes.length - skip) % 3)))
  // A key of many lines is read a few lines at a time, each after its number.
  const lines = (value.includes('\n') && value.match(/[\w+/=-]{32,}/g)) || []
  return [value, JSON.stringify(value).slice(1, -1), encodeURIComponent(value.toWellFormed()), ...base64, ...lines]
}
