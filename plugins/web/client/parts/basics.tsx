import { Check, CircleAlert, Copy, LoaderCircle, Menu, Search, X, type LucideIcon } from 'lucide-preact'
import type { ComponentChildren, VNode } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { ResultBlock } from '../../../../sdk/index.ts'
import { counted } from '../format.ts'
import { isSidebarOpen, report } from '../state.ts'

type Children = { children?: ComponentChildren }

export function IconButton(props: { icon: LucideIcon; label: string; onClick(): unknown; class?: string }): VNode {
  const { icon: Icon, label, onClick } = props
  return (
    <button type="button" class={`icon ${props.class ?? ''}`} aria-label={label} title={label} onClick={onClick}>
      <Icon />
    </button>
  )
}

export function CopyButton({ text }: { text: string }): VNode {
  const [isCopied, setCopied] = useState(false)
  async function copy(): Promise<void> {
    await navigator.clipboard.writeText(text)
    setCopied(true)
    setTimeout(() => setCopied(false), 1500)
  }
  return <IconButton icon={isCopied ? Check : Copy} label="Copy" onClick={() => copy().catch(report)} />
}

export function Spinner(): VNode {
  return <LoaderCircle class="spin" aria-label="Working" />
}

export function Header({ children }: Children): VNode {
  return (
    <header class="header">
      <IconButton class="narrow-only" icon={Menu} label="Show sessions" onClick={() => (isSidebarOpen.value = true)} />
      {children}
    </header>
  )
}

export function Problem({ title, children }: { title?: string } & Children): VNode | null {
  if (!children) return null
  return (
    <div class="problem" role="alert">
      <CircleAlert />
      <div>
        {title && <strong>{title}</strong>}
        {children}
      </div>
    </div>
  )
}

export function Empty({ icon: Icon, title, children }: { icon: LucideIcon; title: string } & Children): VNode {
  return (
    <div class="empty">
      <Icon />
      <h2>{title}</h2>
      {children}
    </div>
  )
}

export function Waiting({ error }: { error?: string }): VNode {
  return <div class="empty">{error ? <Problem>{error}</Problem> : <Spinner />}</div>
}

export function SearchBox(props: { label: string; value: string; onChange(text: string): void }): VNode {
  const { label, value, onChange } = props
  return (
    <label class="search">
      <Search />
      <input
        type="search"
        maxLength={200}
        placeholder={label}
        aria-label={label}
        value={value}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
    </label>
  )
}

export interface Option {
  value: string
  text?: string
  title?: string
}

export function Picker(props: {
  icon: LucideIcon
  label: string
  value: string
  options: Option[]
  onChange(value: string): void
}): VNode {
  const { icon: Icon, label, value, options, onChange } = props
  const all = options.some((option) => option.value === value) ? options : [{ value }, ...options]
  return (
    <label class="picker" title={label}>
      <Icon />
      <select
        aria-label={label}
        value={value}
        onChange={({ currentTarget }) => {
          const chosen = currentTarget.value
          // It shows the choice only once that has been accepted.
          currentTarget.value = value
          onChange(chosen)
        }}
      >
        {all.map((option) => (
          <option value={option.value} title={option.title}>
            {option.text ?? option.value}
          </option>
        ))}
      </select>
    </label>
  )
}

export function Dialog({ title, onClose, children }: { title: string; onClose(): void } & Children): VNode {
  const dialog = useRef<HTMLDialogElement>(null)
  useLayoutEffect(() => {
    dialog.current!.showModal()
    dialog.current!.querySelector('input')?.focus()
  }, [])
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <div class="row">
        <h2 class="grow">{title}</h2>
        <IconButton icon={X} label="Close" onClick={onClose} />
      </div>
      {children}
    </dialog>
  )
}

/** What is inside is not drawn until it is opened. `isOpen` holds until the user says otherwise. */
export function Fold(props: { summary: ComponentChildren; isOpen?: boolean; class?: string } & Children): VNode {
  const [chosen, choose] = useState<boolean>()
  const isOpen = chosen ?? props.isOpen ?? false
  return (
    <details class={props.class} open={isOpen}>
      <summary
        onClick={(event) => {
          event.preventDefault()
          choose(!isOpen)
        }}
      >
        {props.summary}
      </summary>
      {isOpen && props.children}
    </details>
  )
}

const shownCharacters = 20_000

export function Text({ text, class: className }: { text: string; class?: string }): VNode {
  const [isWhole, setWhole] = useState(false)
  const hidden = isWhole ? 0 : Math.max(0, text.length - shownCharacters)
  return (
    <pre class={`text ${className ?? ''}`} tabIndex={0}>
      {hidden ? text.slice(0, shownCharacters) : text}
      {hidden > 0 && (
        <button class="link" onClick={() => setWhole(true)}>
          Show {counted(hidden, 'more character')}
        </button>
      )}
    </pre>
  )
}

export function Picture({
  attachment: { mediaType, data, name },
}: Pick<ResultBlock & { type: 'image' }, 'attachment'>): VNode {
  return <img class="picture" alt={name ?? 'An image'} src={`data:${mediaType};base64,${data}`} />
}

export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  const known = Object.entries(facts).filter(([, value]) => value !== undefined && value !== '')
  return (
    <dl class="facts">
      {known.map(([name, value]) => (
        <>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </>
      ))}
    </dl>
  )
}
