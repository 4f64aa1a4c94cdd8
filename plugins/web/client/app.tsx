import { KeyRound, X } from 'lucide-preact'
import type { VNode } from 'preact'
import { connection } from './api.ts'
import { Empty, IconButton, Spinner, Waiting } from './parts/basics.tsx'
import { dismiss, overview, route, toasts, welcome } from './state.ts'
import { Audit } from './views/audit.tsx'
import { Plugins } from './views/plugins.tsx'
import { Session } from './views/session.tsx'
import { Sidebar } from './views/sidebar.tsx'
import { Start } from './views/start.tsx'

export function App(): VNode {
  if (connection.value === 'refused') {
    return (
      <Empty icon={KeyRound} title="This tab needs the server's token">
        <p>
          Open the URL that <code>cordon web</code> printed. Each start makes a new one.
        </p>
      </Empty>
    )
  }
  const isLost = connection.value === 'lost'
  if (!welcome.value || !overview.value)
    return <Waiting error={isLost ? 'Cordon does not answer. Is it running?' : undefined} />
  return (
    <div class="app">
      <Sidebar />
      <main>
        {isLost && (
          <div class="banner" role="status">
            <Spinner /> Reconnecting to Cordon. Your sessions go on without this tab.
          </div>
        )}
        <View />
      </main>
      <div class="toasts" role="status">
        {toasts.value.map(({ id, text }) => (
          <div key={id} class="row">
            <span class="grow">{text}</span>
            <IconButton icon={X} label="Dismiss" onClick={() => dismiss(id)} />
          </div>
        ))}
      </div>
    </div>
  )
}

function View(): VNode {
  const [name, id, tab = 'chat'] = route.value
  if (name === 'session' && id) return <Session key={id} id={id} tab={tab} />
  if (name === 'plugins') return <Plugins session={id} />
  return name === 'audit' ? <Audit /> : <Start />
}
