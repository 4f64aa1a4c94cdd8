import type { TargetedSubmitEvent, VNode } from 'preact'
import { useEffect, useMemo, useRef, useState } from 'preact/hooks'
import { call } from '../api.ts'
import { useAction, useLoaded } from '../hooks.ts'
import { Dialog, Facts, Problem, Spinner, Waiting } from '../parts/basics.tsx'
import { Prompts } from '../parts/prompts.tsx'

export function InstallDialog({ onClose }: { onClose(): void }): VNode {
  const [id, setId] = useState<string>()
  const { run, error, isBusy } = useAction()
  // Closing the dialog discards the package.
  const stop = useMemo(() => new AbortController(), [])
  useEffect(() => () => stop.abort(), [])

  function fetchPackage(event: TargetedSubmitEvent<HTMLFormElement>): void {
    event.preventDefault()
    const fields = new FormData(event.currentTarget)
    const request = { source: String(fields.get('source')).trim(), allowScripts: fields.has('scripts') }
    run(() => call('proposePlugin', request, { signal: stop.signal, onItem: setId }).finally(() => setId(undefined)))
  }

  return (
    <Dialog title="Install a plugin" onClose={onClose}>
      {id ? (
        <Sheet id={id} onDone={onClose} />
      ) : (
        <form class="stack" onSubmit={fetchPackage}>
          <label class="field">
            An npm name, a Git URL, a folder or a tarball
            <input name="source" required aria-label="Source" />
          </label>
          <label class="choice">
            <input type="checkbox" name="scripts" /> Run its install scripts, in a sandbox with no network
          </label>
          <Problem>{error}</Problem>
          <div class="row">
            <span class="grow faint">
              It is tried in a sandbox first. Nothing is installed until you accept its permissions.
            </span>
            <button class="primary" disabled={isBusy}>
              {isBusy && <Spinner />} Review
            </button>
          </div>
        </form>
      )}
    </Dialog>
  )
}

function Sheet({ id, onDone }: { id: string; onDone(): void }): VNode {
  const [grants, setGrants] = useState<string[]>([])
  const loaded = useLoaded(grants, () => call('pluginSheet', { id, grants }))
  const last = useRef(loaded.value)
  const sheet = (last.current = loaded.value ?? last.current)
  const { run, error, isBusy } = useAction()
  if (!sheet) return <Waiting error={loaded.error} />
  const toggle = (grant: string): void =>
    setGrants(grants.includes(grant) ? grants.filter((each) => each !== grant) : [...grants, grant])
  const sections = sheet.sections.map(({ title, items }) => [title, items.map((item) => <div>{item}</div>)])
  return (
    <>
      <h3>{sheet.title}</h3>
      <Facts facts={{ From: sheet.source, ...Object.fromEntries(sections) }} />
      {sheet.choices.length > 0 && (
        <div class="prompt">
          <h3>It also asks for these, and gets only those that you tick</h3>
          {sheet.choices.map(({ grant, words, note }) => (
            <label key={grant} class="choice">
              <input type="checkbox" checked={grants.includes(grant)} onChange={() => toggle(grant)} />
              <span>
                {words} <span class="faint">{note}</span>
              </span>
            </label>
          ))}
        </div>
      )}
      {/* The plugin may ask for something as it starts, and this dialog covers the page. */}
      {isBusy && <Prompts />}
      <Problem>{error ?? loaded.error}</Problem>
      <button
        class="primary end"
        disabled={isBusy || !loaded.value}
        onClick={() => run(() => call('installPlugin', { id, grants }).then(onDone))}
      >
        Accept and install
      </button>
    </>
  )
}
