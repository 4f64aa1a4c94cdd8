import { ArrowUp, ImagePlus, Square, X } from 'lucide-preact'
import type { ComponentChildren, VNode } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { ResultBlock } from '../../../../sdk/index.ts'
import { call } from '../api.ts'
import { draftOf, prepend, take, type Image } from '../drafts.ts'
import { useLoaded } from '../hooks.ts'
import { report } from '../state.ts'
import { IconButton, Picture, Problem } from './basics.tsx'

interface Props {
  session?: string
  isRunning?: boolean
  isDisabled?: boolean
  onSend(content: ResultBlock[], steer: boolean): Promise<void>
  /** The pickers. */
  children: ComponentChildren
}

const imageTypes = ['image/png', 'image/jpeg', 'image/webp', 'image/gif']
const maxImageBytes = 5 * 1024 * 1024
const maxImages = 10

export function Composer({ session, isRunning, isDisabled, onSend, children }: Props): VNode {
  const draft = draftOf(session)
  const [text, images] = [draft.text.value, draft.images.value]
  const setText = (next: string): unknown => (draft.text.value = next)
  const [error, setError] = useState<string>()
  const [cursor, setCursor] = useState(0)
  const area = useRef<HTMLTextAreaElement>(null)
  const files = useRef<HTMLInputElement>(null)
  useLayoutEffect(() => area.current!.focus(), [])

  const isNaming = /^\/\S*$/.test(text)
  const commands = useLoaded([session, isNaming], async () =>
    session && isNaming ? call('commands', { session }) : [],
  )
  const offered = commands.value?.filter(({ name }) => `/${name}`.startsWith(text)) ?? []
  const chosen = offered.at(cursor % offered.length)
  const canSend = !isDisabled && (text.trim() !== '' || images.length > 0)
  const stop = (): unknown => call('stop', { session: session! }).catch(report)

  function send(steer: boolean): void {
    if (!canSend) return
    const content: ResultBlock[] = text.trim() ? [{ type: 'text', text: text.trim() }, ...images] : images
    take(draft)
    setError(undefined)
    onSend(content, steer).catch(({ message }: Error) => {
      prepend(draft, text, images)
      if (area.current) setError(message)
      else report({ message })
    })
  }

  function attach(given: FileList | null | undefined): void {
    Promise.all(Array.from(given ?? [], readImage)).then(
      (read) => {
        if (images.length + read.length > maxImages) setError(`A message may hold ${maxImages} images.`)
        else draft.images.value = [...draft.images.value, ...read]
      },
      ({ message }: Error) => setError(message),
    )
  }

  function onKeyDown(event: KeyboardEvent): void {
    const { key, shiftKey, ctrlKey, metaKey, isComposing } = event
    const prompt = document.querySelector<HTMLElement>('.prompt')
    if (isComposing) return
    if (chosen && (key === 'ArrowDown' || key === 'ArrowUp')) setCursor(cursor + (key === 'ArrowDown' ? 1 : -1))
    else if (chosen && (key === 'Tab' || (key === 'Enter' && text !== `/${chosen.name}`))) setText(`/${chosen.name} `)
    else if (key === 'Enter' && !shiftKey) send(ctrlKey || metaKey)
    else if (key === 'Escape' && prompt) prompt.focus()
    else if (key === 'Escape' && isRunning) stop()
    else return
    event.preventDefault()
  }

  return (
    <>
      <Problem>{error}</Problem>
      <div
        class="composer"
        onDragOver={(event) => event.preventDefault()}
        onDrop={(event) => (event.preventDefault(), attach(event.dataTransfer?.files))}
      >
        {chosen && (
          <div class="commands" role="listbox" aria-label="Commands">
            {offered.map((command) => (
              <div
                role="option"
                aria-selected={command === chosen}
                onClick={() => (setText(`/${command.name} `), area.current!.focus())}
              >
                <code>/{command.name}</code>
                <span class="faint clip">{command.description}</span>
              </div>
            ))}
          </div>
        )}
        {images.map((image) => (
          <span class="attachment">
            <Picture {...image} />
            <IconButton
              icon={X}
              label="Remove image"
              onClick={() => (draft.images.value = images.filter((each) => each !== image))}
            />
          </span>
        ))}
        <textarea
          ref={area}
          aria-label="Message"
          placeholder={
            isRunning
              ? 'Enter queues a message, Ctrl+Enter steers the agent now'
              : session
                ? 'Reply, or type / for commands'
                : 'Describe a task'
          }
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={onKeyDown}
          onPaste={(event) => attach(event.clipboardData?.files)}
        />
        <div class="row">
          <input
            ref={files}
            type="file"
            hidden
            multiple
            accept={imageTypes.join()}
            onChange={({ currentTarget }) => (attach(currentTarget.files), (currentTarget.value = ''))}
          />
          <IconButton icon={ImagePlus} label="Attach an image" onClick={() => files.current!.click()} />
          <div class="row wrap grow tight">{children}</div>
          {isRunning && canSend && <button onClick={() => send(true)}>Steer</button>}
          {isRunning && <IconButton class="round" icon={Square} label="Stop" onClick={stop} />}
          <button
            class="icon round primary"
            aria-label={isRunning ? 'Queue' : 'Send'}
            disabled={!canSend}
            onClick={() => send(false)}
          >
            <ArrowUp />
          </button>
        </div>
      </div>
    </>
  )
}

async function readImage(file: File): Promise<Image> {
  if (!imageTypes.includes(file.type)) throw new Error(`${file.name} is not a PNG, JPEG, WebP or GIF image.`)
  if (file.size > maxImageBytes) throw new Error(`${file.name} is over ${maxImageBytes / 2 ** 20} MiB. Scale it down.`)
  const reader = new FileReader()
  await new Promise((resolve, reject) => {
    Object.assign(reader, { onload: resolve, onerror: () => reject(reader.error) })
    reader.readAsDataURL(file)
  })
  const mediaType = file.type as Image['attachment']['mediaType']
  return { type: 'image', attachment: { mediaType, name: file.name, data: String(reader.result).split(',')[1]! } }
}
