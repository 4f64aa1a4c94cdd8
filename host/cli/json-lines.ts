const maxPending = 1024 * 1024

/** Writes values to standard output, one on each line. Lines that come together take one write. */
export class JsonLines {
  #pending = ''

  add(value: object): void {
    if (this.#pending === '') setImmediate(() => this.flush())
    this.#pending += `${JSON.stringify(value)}\n`
    if (this.#pending.length > maxPending) this.flush()
  }

  flush(): void {
    if (this.#pending) process.stdout.write(inert(this.#pending))
    this.#pending = ''
  }
}

/** JSON escapes the controls below a space but not those above it, which a terminal also obeys. */
function inert(text: string): string {
  return text.replace(
    /[^\P{Cc}\n]|[\u202a-\u202e\u2066-\u2069\u2028\u2029]/gu,
    (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}
