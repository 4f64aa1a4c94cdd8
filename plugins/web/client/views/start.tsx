// A new session, and whatever has to be set up before the first one.
import { Folder, KeyRound, Layers, Play, ShieldCheck } from 'lucide-preact'
import type { VNode } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import type { Readiness, ResultBlock } from '../../../../sdk/index.ts'
import { call } from '../api.ts'
import { draftOf, prepend, take } from '../drafts.ts'
import { folderName } from '../format.ts'
import { useAction, useLoaded } from '../hooks.ts'
import { Dialog, Header, Picker, Problem, Spinner } from '../parts/basics.tsx'
import { Composer } from '../parts/composer.tsx'
import { ModelPicker, PolicyPicker } from '../parts/pickers.tsx'
import { Prompts } from '../parts/prompts.tsx'
import { go, listed, welcome, workspace } from '../state.ts'
import { ProviderForm, WorkspaceDialog } from './setup.tsx'

const problemTitles = {
  workspace: 'This folder cannot be a workspace',
  sandbox: 'No sandbox works here, so the agent cannot run',
  plugins: 'The policy or the plugins did not load',
}

export function Start(): VNode {
  const { presets, preset: defaultPreset, workspaceProblem } = welcome.value!
  const [preset, setPreset] = useState(defaultPreset)
  const [policy, setPolicy] = useState('')
  const [chosenModel, setModel] = useState<string>()
  const [dialog, setDialog] = useState<'workspace' | 'provider'>()
  const [isCreating, setCreating] = useState(false)
  const isShown = useRef(true)
  useLayoutEffect(() => () => void (isShown.current = false), [])
  const demo = useAction()
  const place = workspace.value === undefined ? undefined : { workspace: workspace.value, policy: policy || undefined }
  const { value: ready, error, reload } = useLoaded(place, async () => place && call('prepare', place))
  const { about, message } = ready?.problem ?? {}
  const model = chosenModel ?? ready?.models[0]
  const close = (): void => setDialog(undefined)

  async function start(content: ResultBlock[]): Promise<void> {
    setCreating(true)
    try {
      const session = await call('create', { ...place!, preset, model })
      await Promise.all([call('send', { session, content, steer: false }), listed(session)])
      if (!isShown.current) return
      // What was typed while the session started was meant for it.
      prepend(draftOf(session), ...take(draftOf()))
      go('session', session)
    } finally {
      setCreating(false)
    }
  }

  return (
    <>
      <Header />
      <div class="start">
        <div class="column stack">
          <h1>
            {place ? 'What shall we do in ' : 'Where shall we work? '}
            <button
              class="workspace"
              title={place?.workspace}
              aria-label="Choose a workspace"
              onClick={() => setDialog('workspace')}
            >
              <Folder />
              <span class="clip">{place ? folderName(place.workspace) : 'Choose a folder'}</span>
            </button>
          </h1>
          {!place && <p class="faint center">{workspaceProblem}</p>}
          <Problem>{error}</Problem>
          {about && about !== 'model' && (
            <Problem title={problemTitles[about]}>
              <p>{message}</p>
              <button onClick={reload}>Check again</button>
            </Problem>
          )}
          {about === 'model' && !model && (
            <section class="panel stack" aria-label="Connect a model">
              <h2>Connect a model</h2>
              {!message?.startsWith('No model is set up') && <Problem>{message}</Problem>}
              <ProviderForm onDone={reload} />
            </section>
          )}
          <Prompts />
          <Composer isDisabled={!model || isCreating || (about !== undefined && about !== 'model')} onSend={start}>
            <Picker
              icon={Layers}
              label="Preset"
              value={preset}
              options={presets.map(({ id, name, description }) => ({ value: id, text: name, title: description }))}
              onChange={setPreset}
            />
            {model && <ModelPicker value={model} models={ready?.models ?? []} onChange={setModel} />}
            <PolicyPicker value={policy} onChange={setPolicy} />
          </Composer>
          {place && !error && <Confinement ready={isCreating ? undefined : ready} />}
          <div class="row wrap center">
            <button disabled={demo.isBusy} onClick={() => demo.run(async () => go('session', await call('demo', {})))}>
              {demo.isBusy ? <Spinner /> : <Play />} Try the demo, with no key
            </button>
            {model && (
              <button onClick={() => setDialog('provider')}>
                <KeyRound /> Connect another model
              </button>
            )}
          </div>
          <Problem>{demo.error}</Problem>
        </div>
      </div>
      {dialog === 'workspace' && <WorkspaceDialog onClose={close} />}
      {dialog === 'provider' && (
        <Dialog title="Connect a model" onClose={close}>
          <ProviderForm onDone={() => (close(), reload())} />
        </Dialog>
      )}
    </>
  )
}

function Confinement({ ready }: { ready: Readiness | undefined }): VNode | null {
  if (!ready)
    return (
      <p class="row center faint">
        <Spinner /> Starting the plugins and checking the sandbox
      </p>
    )
  if (!ready.sandbox) return null
  if (ready.guarantees.length === 0)
    return <Problem>There is no sandbox: commands run with all of your rights.</Problem>
  return (
    <p class="confinement center faint" title={`Guarantees: ${ready.guarantees.join(', ')}`}>
      <ShieldCheck class="good" />
      <span>
        Commands run in a {ready.sandbox} sandbox, under the {ready.policy} policy.
      </span>
    </p>
  )
}
