import { createUserMessage, textOf, type Assembly, type Delivery, type Message } from '../../sdk/index.ts'

/** What waits to be said to one agent's model. */
export class Inbox {
  /** Each starts a turn of its own. */
  #followups: Message[] = []
  #nextStep: Message[] = []
  #isSteered = false
  readonly #toldContexts = new Map<string | undefined, string>()

  get wakes(): boolean {
    return this.#isSteered || this.#followups.length > 0
  }

  /** Whether the open turn has to go on. */
  get hasStepInput(): boolean {
    return this.#nextStep.length > 0
  }

  add(delivery: Delivery, message: Message): void {
    if (delivery === 'followup') this.#followups.push(message)
    else this.#nextStep.push(message)
    this.#isSteered ||= delivery === 'steer'
  }

  claim({ startsTurn }: { startsTurn: boolean }): Message[] {
    this.#isSteered = false
    return [...this.#nextStep.splice(0), ...this.#followups.splice(0, startsTurn ? 1 : 0)]
  }

  /** For a session that had turns before this loop took it over. */
  recall(contexts: Message[]): void {
    for (const { source, content } of contexts) this.#toldContexts.set(source.plugin, textOf(content))
  }

  /** A message for each context whose text the model has not been told yet. */
  news(contexts: Assembly['contexts']): Message[] {
    return contexts.flatMap(({ name, text: given }) => {
      const withdrawal = `The earlier context "${name}" no longer applies.`
      const text = given || withdrawal
      if ((this.#toldContexts.get(name) ?? withdrawal) === text) return []
      this.#toldContexts.set(name, text)
      const source = { kind: 'plugin', plugin: name, form: 'context' } as const
      return createUserMessage({ content: [{ type: 'text', text }], source })
    })
  }

  clear(): void {
    this.#followups = []
    this.#nextStep = []
    this.#isSteered = false
  }
}
