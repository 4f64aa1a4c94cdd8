import { CornerLeftUp, Folder, History } from 'lucide-preact'
import type { TargetedSubmitEvent, VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { ProviderChoice } from '../../../../sdk/index.ts'
import { call } from '../api.ts'
import { useAction, useLoaded, useSettled } from '../hooks.ts'
import { Dialog, Problem } from '../parts/basics.tsx'
import { overview, workspace } from '../state.ts'

const providers = { deepseek: 'DeepSeek', openai: 'OpenAI', local: 'Your own server' }

export function ProviderForm({ onDone }: { onDone(): void }): VNode {
  const [kind, setKind] = useState<ProviderChoice['kind']>('deepseek')
  const { run, error, isBusy } = useAction()
  function save(event: TargetedSubmitEvent<HTMLFormElement>): void {
    event.preventDefault()
    const fields = Object.fromEntries(new FormData(event.currentTarget))
    run(() => call('setProvider', { ...fields, kind }).then(onDone))
  }
  const isLocal = kind === 'local'
  return (
    <form class="stack" onSubmit={save}>
      <div class="segments">
        {Object.entries(providers).map(([id, name]) => (
          <button type="button" aria-pressed={id === kind} onClick={() => setKind(id as typeof kind)}>
            {name}
          </button>
        ))}
      </div>
      {isLocal && (
        <>
          <label class="field">
            URL of its OpenAI-compatible API
            <input name="url" required placeholder="http://localhost:8000/v1" />
          </label>
          <label class="field">
            Model name
            <input name="model" required />
          </label>
        </>
      )}
      <label class="field">
        {isLocal ? 'API key, if it needs one' : 'API key'}
        <input key={kind} name="key" type="password" autocomplete="off" required={!isLocal} />
      </label>
      <Problem>{error}</Problem>
      <div class="row">
        <span class="grow faint">The key is kept in a private file on this machine. The agent never sees it.</span>
        <button class="primary" disabled={isBusy}>
          Save
        </button>
      </div>
    </form>
  )
}

export function WorkspaceDialog({ onClose }: { onClose(): void }): VNode {
  const [typed, setTyped] = useState(workspace.value ?? '')
  const path = useSettled(typed, 100)
  const { value: folder, error: unlisted } = useLoaded(path, () => call('folders', { path }))
  const { run, error, isBusy } = useAction()
  const recent = [...new Set(overview.value!.sessions.map((session) => session.workspace))].slice(0, 4)

  function choose(path: string): void {
    run(async () => {
      const ready = await call('prepare', { workspace: path })
      if (ready.problem?.about === 'workspace') throw new Error(ready.problem.message)
      workspace.value = ready.workspace
      onClose()
    })
  }

  return (
    <Dialog title="Choose a workspace" onClose={onClose}>
      <form class="stack" onSubmit={(event) => (event.preventDefault(), choose(typed || folder?.path || ''))}>
        <label class="field">
          The agent sees this folder, and nothing else of yours
          <input
            class="mono"
            aria-label="Folder"
            placeholder={folder?.path}
            value={typed}
            onInput={(event) => setTyped(event.currentTarget.value)}
          />
        </label>
        <div class="folders">
          {unlisted && <p class="faint pad">{unlisted}</p>}
          {folder?.parent && (
            <button type="button" class="entry" onClick={() => setTyped(folder.parent!)}>
              <CornerLeftUp /> Up
            </button>
          )}
          {folder?.folders.map((name) => (
            <button type="button" class="entry" onClick={() => setTyped(`${folder.path.replace(/\/$/, '')}/${name}`)}>
              <Folder /> <span class="clip">{name}</span>
            </button>
          ))}
        </div>
        <div>
          {recent.map((each) => (
            <button type="button" class="entry" onClick={() => choose(each)}>
              <History /> <span class="clip">{each}</span>
            </button>
          ))}
        </div>
        <Problem>{error}</Problem>
        <button class="primary end" disabled={isBusy}>
          Work here
        </button>
      </form>
    </Dialog>
  )
}
