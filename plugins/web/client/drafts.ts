// What the user has written and not yet sent. It outlives its message box, and its text outlives a reload.
import { effect, signal, type Signal } from '@preact/signals'
import type { ResultBlock } from '../../../sdk/index.ts'

export type Image = ResultBlock & { type: 'image' }

export interface Draft {
  text: Signal<string>
  images: Signal<Image[]>
}

const maxStoredCharacters = 100_000
const drafts = new Map<string, Draft>()

/** Without a session, it is the first message of the next one. */
export function draftOf(session: string = 'new'): Draft {
  const key = `draft ${session}`
  if (!drafts.has(key)) {
    const text = signal(sessionStorage.getItem(key) ?? '')
    effect(() => {
      if (text.value && text.value.length < maxStoredCharacters) sessionStorage.setItem(key, text.value)
      else sessionStorage.removeItem(key)
    })
    drafts.set(key, { text, images: signal([]) })
  }
  return drafts.get(key)!
}

/** Empties a draft, and gives what it held. */
export function take({ text, images }: Draft): [text: string, images: Image[]] {
  const held: [string, Image[]] = [text.value, images.value]
  text.value = ''
  images.value = []
  return held
}

export function prepend(draft: Draft, text: string, images: Image[]): void {
  draft.text.value = [text, draft.text.value].filter(Boolean).join('\n')
  draft.images.value = [...images, ...draft.images.value]
}
