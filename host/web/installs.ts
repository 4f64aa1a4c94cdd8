// Installing from the web app: a package is fetched and tried, and waits for as long as its sheet is on show.
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import type { SheetView } from '../../sdk/contracts/web-app-views.ts'
import { UserError } from '../errors.ts'
import { describeGrant, Installer, type Proposal, type Surroundings } from '../install/index.ts'
import { lockPath } from '../install/lockfile.ts'
import { sectionsOf } from '../install/sheet.ts'
import { oneLine } from '../terminal-text.ts'
import type { Places } from './places.ts'

export class Installs {
  readonly #places: Places
  readonly #around: Surroundings
  readonly #waiting = new Map<string, { proposal: Proposal; accepting?: Promise<unknown> }>()

  constructor(places: Places, around: Surroundings) {
    this.#places = places
    this.#around = around
  }

  /** Gives the proposal's id, and discards the package when the signal aborts. */
  async *propose(source: string, allowScripts: boolean, signal: AbortSignal): AsyncGenerator<string> {
    const installer = new Installer({ ...this.#around, signal })
    const proposal = await installer.propose(source, { allowScripts: async () => allowScripts })
    const id = randomUUID()
    this.#waiting.set(id, { proposal })
    try {
      yield id
      if (!signal.aborted) await once(signal, 'abort')
    } finally {
      await this.#waiting.get(id)!.accepting?.catch(() => {})
      this.#waiting.delete(id)
      proposal.discard()
    }
  }

  /** What accepting with these grants would mean. One choice can change what else has to be named. */
  sheet(id: string, grants: string[]): SheetView {
    const { proposal } = this.#find(id)
    const sheet = proposal.sheet(this.#parse(grants))
    const { name, version = '', source, notGiven } = sheet
    const askable = new Map([...proposal.sheet().notGiven, ...notGiven].map(({ grant, note }) => [grant, note]))
    const sections = sectionsOf({ ...sheet, notGiven: [] }).filter(([, items]) => items.length > 0)
    return {
      title: oneLine(`${name} ${version}`),
      source: oneLine(source),
      sections: sections.map(([title, items]) => ({ title, items: items.map((item) => oneLine(item, 1200)) })),
      choices: [...new Set([...askable.keys(), ...grants])].map((grant) => {
        const note = askable.get(grant)
        return { grant, words: oneLine(describeGrant(grant)), note: note && oneLine(note, 1200) }
      }),
    }
  }

  async accept(id: string, grants: string[]): Promise<void> {
    const waiting = this.#find(id)
    await (waiting.accepting ??= waiting.proposal.accept(this.#parse(grants)))
    await this.#apply()
  }

  async revoke(name: string): Promise<void> {
    await new Installer(this.#around).revoke(name, [])
    await this.#apply()
  }

  async remove(name: string): Promise<void> {
    await new Installer(this.#around).remove(name)
    await this.#apply()
  }

  /** The watchers would get there too, but only after the user's next look. */
  async #apply(): Promise<void> {
    for (const { core, compositions } of this.#places.running()) {
      core.livePolicy.refresh()
      await compositions.reload([lockPath(core.home)])
    }
  }

  #parse(grants: string[]): string[] {
    return new Installer(this.#around).parseGrants(grants)
  }

  #find(id: string): { proposal: Proposal; accepting?: Promise<unknown> } {
    const waiting = this.#waiting.get(id)
    if (waiting) return waiting
    throw new UserError('The package has been discarded. Fetch it again.')
  }
}
