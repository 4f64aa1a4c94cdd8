import { Folder, MessageSquare, Plus, X } from 'lucide-preact'
import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { Place, PluginView } from '../../../../sdk/index.ts'
import { call } from '../api.ts'
import { dateTime, duration, folderName, mebibytes, visible } from '../format.ts'
import { useAction, useLoaded } from '../hooks.ts'
import { Dialog, Empty, Facts, Header, IconButton, Picker, Problem, Waiting } from '../parts/basics.tsx'
import { Prompts } from '../parts/prompts.tsx'
import { go, overview, sessionOf, workspace } from '../state.ts'
import { Graph } from './graph.tsx'
import { InstallDialog } from './install.tsx'
import { Settings } from './settings.tsx'

export type Site = Place & { session?: string }

const refreshMs = 2000
const verbs = {
  restart: 'Restart',
  disable: 'Disable',
  enable: 'Enable',
  revoke: 'Revoke its grants',
  uninstall: 'Uninstall',
}

export function Plugins({ session: id }: { session?: string }): VNode {
  const session = sessionOf(id)
  const path = session?.workspace ?? workspace.value
  const site = path === undefined ? undefined : { workspace: path, policy: session?.policy, session: session?.id }
  const { value: report, error, reload } = useLoaded(site, async () => site && call('plugins', site), refreshMs)
  const [key, select] = useState<string>()
  const [isInstalling, setInstalling] = useState(false)
  const selected = report?.plugins.find((plugin) => plugin.key === key)
  const open = overview.value!.sessions.filter(({ status }) => status !== 'stored')
  const options = [
    { value: '', text: `${folderName(workspace.value ?? 'No workspace')}, without a session` },
    ...[...new Set([...open, session ?? []].flat())].map(({ id, title }) => ({ value: id, text: title })),
  ]
  return (
    <>
      <Header>
        <h1>Plugins</h1>
        <div class="grow">
          <Picker
            icon={MessageSquare}
            label="Session"
            value={session?.id ?? ''}
            options={options}
            onChange={(id) => go('plugins', id)}
          />
        </div>
        <button onClick={() => setInstalling(true)}>
          <Plus /> Install
        </button>
      </Header>
      {isInstalling ? (
        <InstallDialog onClose={() => (setInstalling(false), reload())} />
      ) : (
        <Prompts session={session?.id} />
      )}
      {!site ? (
        <Empty icon={Folder} title="Plugins run in a workspace">
          <a href="#/">Choose one</a>
        </Empty>
      ) : !report ? (
        <Waiting error={error} />
      ) : (
        <div class="split">
          <div class="stage scroll">
            <Graph report={report} selected={selected} onSelect={select} />
            {!open.some((each) => each === session) && (
              <p class="faint pad">A preset's plugins, such as the tools, are shown while their session is open.</p>
            )}
          </div>
          {selected && (
            <Detail key={key} site={site} plugin={selected} onChange={reload} onClose={() => select(undefined)} />
          )}
        </div>
      )}
    </>
  )
}

function Detail(props: { site: Site; plugin: PluginView; onChange(): void; onClose(): void }): VNode {
  const { site, plugin, onChange, onClose } = props
  const { key, id, state, principal, cell, problem, grants, denials, actions } = plugin
  const { run, error, isBusy } = useAction()
  const [isUninstalling, setUninstalling] = useState(false)
  const change = (action: keyof typeof verbs): void =>
    void run(() => call('changePlugin', { ...site, key, action }).finally(onChange))
  return (
    <aside class="detail stack" aria-label="Plugin">
      <div class="row">
        <h2 class="clip">{visible(id)}</h2>
        <span class="grow">
          <span class="tag" data-state={state}>
            {state}
          </span>
        </span>
        <IconButton icon={X} label="Close" onClick={onClose} />
      </div>
      <Problem>{problem}</Problem>
      <div class="row wrap">
        {actions.map((action) => (
          <button
            key={action}
            disabled={isBusy}
            onClick={() => (action === 'uninstall' ? setUninstalling(true) : change(action))}
          >
            {verbs[action]}
          </button>
        ))}
      </div>
      {isUninstalling && (
        <Dialog title="Uninstall this plugin?" onClose={() => setUninstalling(false)}>
          <p>Its grants and its rows' configuration are removed too.</p>
          <button class="danger end" onClick={() => (setUninstalling(false), change('uninstall'))}>
            Uninstall
          </button>
        </Dialog>
      )}
      <Problem>{error}</Problem>
      <Facts
        facts={{
          Code: plugin.plugin && <code>{visible(plugin.plugin)}</code>,
          Digest: principal?.digest && <code title={principal.digest}>{principal.digest.slice(0, 19)}</code>,
          'Runs in': cell && `${cell.kind === 'isolate' ? 'an isolate' : 'a worker'} of the runner "${plugin.runner}"`,
          'CPU time': cell?.cpuMs === undefined ? undefined : duration(cell.cpuMs),
          Memory: cell?.heapBytes ? mebibytes(cell.heapBytes) : undefined,
          Uses: plugin.uses.map(({ service }) => service).join(', '),
          Provides: plugin.provides.join(', '),
        }}
      />
      <Settings site={site} plugin={key} state={state} />
      {principal && (
        <>
          <h3>It may</h3>
          <ul class="list">
            {grants.toReversed().map(({ name, words, level }) => (
              <li class="row">
                <span class="grow">{words}</span>
                <code class={`tag ${level === 'named' ? 'attention' : ''}`}>{name}</code>
              </li>
            ))}
          </ul>
          <h3>Recent denials</h3>
          {denials.length === 0 && <p class="faint">None.</p>}
          <ul class="list">
            {denials.map(({ summary, time }) => (
              <li>
                <div class="bad">{summary}</div>
                <span class="faint">{dateTime(time)}</span>
              </li>
            ))}
          </ul>
        </>
      )}
    </aside>
  )
}
