// A plugin needs no grant to store a credential, so what it stores must not become a way to hide other text. Only
// words that look like keys count, under a name that it cannot choose, and never where Cordon decides or audits.
import { fixedLimits } from '../../sdk/limits.ts'
import { Redactor } from './redactor.ts'

/** A word has no dot and does not start with a slash, so it is neither a host nor a whole path. */
const longWord = /[\w+=-][\w+/=-]{15,}/g

/** Knows the user's secrets and those that plugins keep for themselves. */
export class SharedRedactor extends Redactor {
  /** Knows the user's alone. */
  readonly users: Redactor = new Redactor()
  readonly #keptBy = new Map<string, Set<string>>()

  override add(name: string, value: string): void {
    super.add(name, value)
    this.users.add(name, value)
  }

  /** The value may be a document that holds keys, as an OAuth record does. */
  addKeptBy(plugin: string, value: string): void {
    const known = this.#keptBy.get(plugin) ?? new Set()
    this.#keptBy.set(plugin, known)
    for (const word of value.match(longWord) ?? []) {
      const looksLikeKey = /\d/.test(word) && /[a-z]/i.test(word)
      if (!looksLikeKey || known.has(word) || known.size >= fixedLimits.redactedPluginKeys) continue
      known.add(word)
      super.add('PLUGIN_CREDENTIAL', word)
    }
  }
}
