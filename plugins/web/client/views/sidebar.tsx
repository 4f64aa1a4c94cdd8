import { Folder, Monitor, Moon, Plus, Puzzle, ScrollText, Sun } from 'lucide-preact'
import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { SessionSummary } from '../../../../sdk/index.ts'
import { call } from '../api.ts'
import { age, folderName } from '../format.ts'
import { useLoaded, useSettled } from '../hooks.ts'
import { IconButton, SearchBox, Spinner, Waiting } from '../parts/basics.tsx'
import { go, isSidebarOpen, overview, route, sessionOf, theme, workspace } from '../state.ts'

const themes = {
  system: { icon: Monitor, next: 'light' },
  light: { icon: Sun, next: 'dark' },
  dark: { icon: Moon, next: 'system' },
} as const

export function Sidebar(): VNode {
  const [query, setQuery] = useState('')
  const text = useSettled(query.trim())
  const [view, id] = route.value
  const { icon, next } = themes[theme.value] ?? themes.system
  const close = (): unknown => (isSidebarOpen.value = false)
  return (
    <>
      {isSidebarOpen.value && <div class="scrim narrow-only" onClick={close} />}
      <nav class="sidebar" aria-label="Sessions" data-open={isSidebarOpen.value}>
        <div class="row brand">
          <img src="/icon.svg" alt="" />
          <strong class="grow">Cordon</strong>
          <IconButton icon={icon} label={`Theme: ${theme.value}`} onClick={() => (theme.value = next)} />
        </div>
        <a class="button" href="#/">
          <Plus /> New session
        </a>
        <SearchBox label="Search sessions" value={query} onChange={setQuery} />
        <div class="sessions">{text ? <Hits text={text} /> : <Workspaces />}</div>
        <a class="entry" href={`#/plugins/${sessionOf(id)?.id ?? ''}`} aria-current={view === 'plugins'}>
          <Puzzle /> Plugins
        </a>
        <a class="entry" href="#/audit" aria-current={view === 'audit'}>
          <ScrollText /> Audit
        </a>
      </nav>
    </>
  )
}

function Workspaces(): VNode {
  const { sessions } = overview.value!
  if (sessions.length === 0) return <p class="faint pad">Your sessions will be listed here, by workspace.</p>
  const startIn = (path: string): void => {
    workspace.value = path
    go()
  }
  return (
    <>
      {Array.from(
        Map.groupBy(sessions, (session) => session.workspace),
        ([path, own]) => (
          <section key={path}>
            <h2 class="row" title={path}>
              <Folder />
              <span class="grow clip">{folderName(path)}</span>
              <IconButton icon={Plus} label={`New session in ${folderName(path)}`} onClick={() => startIn(path)} />
            </h2>
            {own.map((session) => (
              <Entry key={session.id} {...session} />
            ))}
          </section>
        ),
      )}
    </>
  )
}

function Entry({ id, title, status, updatedAt }: SessionSummary): VNode {
  const isAsking = overview.value!.prompts.some(({ session }) => session === id)
  return (
    <a
      class="entry"
      href={`#/session/${id}`}
      title={title}
      aria-current={route.value[0] === 'session' && route.value[1] === id}
    >
      <span class="grow clip">{title}</span>
      {isAsking ? (
        <span class="tag attention">Needs you</span>
      ) : status === 'running' ? (
        <Spinner />
      ) : (
        <span class="faint">{age(updatedAt)}</span>
      )}
    </a>
  )
}

function Hits({ text }: { text: string }): VNode {
  const { value: hits, error } = useLoaded(text, (signal) => call('search', { text }, { signal }))
  if (!hits) return <Waiting error={error} />
  if (hits.length === 0) return <p class="faint pad">No session mentions that.</p>
  return (
    <>
      {hits.map(({ session, title, excerpt }) => (
        <a class="entry hit" href={`#/session/${session}`} aria-current={route.value[1] === session}>
          <span class="clip">{title}</span>
          <span class="faint clip">{excerpt}</span>
        </a>
      ))}
    </>
  )
}
