import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { useAction } from '../hooks.ts'
import { Dialog, Problem } from './basics.tsx'

interface Props {
  title: string
  label: string
  value: string
  verb: string
  onDone(text: string): Promise<unknown>
  onClose(): void
}

export function AskText({ title, label, value, verb, onDone, onClose }: Props): VNode {
  const [text, setText] = useState(value)
  const { run, error, isBusy } = useAction()
  return (
    <Dialog title={title} onClose={onClose}>
      <form class="stack" onSubmit={(event) => (event.preventDefault(), run(() => onDone(text.trim()).then(onClose)))}>
        <label class="field">
          {label}
          <input required value={text} onInput={(event) => setText(event.currentTarget.value)} />
        </label>
        <Problem>{error}</Problem>
        <button class="primary end" disabled={isBusy}>
          {verb}
        </button>
      </form>
    </Dialog>
  )
}
