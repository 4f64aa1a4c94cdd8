// What every view shares: the server's overview, where the user is, and what this browser remembers.
import { effect, signal, type Signal } from '@preact/signals'
import type { Overview, Prompt, SessionSummary, Welcome } from '../../../sdk/index.ts'
import { call, connection, subscribe } from './api.ts'

export const welcome = signal<Welcome>()
export const overview = signal<Overview>()
export const toasts = signal<{ id: string; text: string }[]>([])
export const isSidebarOpen = signal(false)
export const theme = remembered<'system' | 'light' | 'dark'>('theme', 'system')
/** For the next session. It starts as the folder in which the server was started. */
export const workspace = signal<string>()

/** The parts of the URL's fragment, as in `#/session/ID/trajectory`. */
export const route = signal(currentRoute())

const toastMs = 10_000
const maxToasts = 3

function currentRoute(): string[] {
  return location.hash.slice(2).split('/')
}

/** The view changes before the next key arrives. The browser's own `hashchange` can come after several. */
export function go(...parts: string[]): void {
  const hash = `#/${parts.join('/')}`
  if (hash !== location.hash) history.pushState(null, '', hash)
  showRoute()
}

function showRoute(): void {
  route.value = currentRoute()
  isSidebarOpen.value = false
}

function followLink(event: MouseEvent): void {
  const hash = (event.target as Element).closest('a')?.getAttribute('href')
  if (!hash?.startsWith('#/') || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return
  event.preventDefault()
  go(hash.slice(2))
}

export function remembered<T extends string>(key: string, initial: T): Signal<T> {
  const value = signal((localStorage.getItem(key) as T | null) ?? initial)
  effect(() => localStorage.setItem(key, value.value))
  return value
}

export function sessionOf(id: string | undefined): SessionSummary | undefined {
  return overview.value?.sessions.find((session) => session.id === id)
}

/** A session's view has no message box until the overview lists it. */
export async function listed(id: string): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>()
  await promise.finally(effect(() => void (sessionOf(id) && resolve())))
}

/** Those of this session, and those that belong to none. */
export function promptsOf(session: string | undefined): Prompt[] {
  return overview.value?.prompts.filter((prompt) => (prompt.session ?? session) === session) ?? []
}

export function dismiss(id: string): void {
  toasts.value = toasts.value.filter((toast) => toast.id !== id)
}

export function report({ message: text }: { message: string }): void {
  const id = String(Math.random())
  toasts.value = [...toasts.value.filter((toast) => toast.text !== text), { id, text }].slice(-maxToasts)
  setTimeout(() => dismiss(id), toastMs)
}

function receive(next: Overview): void {
  const known = overview.value?.notices.map(({ id }) => id)
  for (const { id, text } of next.notices) if (known && !known.includes(id)) report({ message: text })
  overview.value = next
}

async function greet(): Promise<void> {
  const greeting = await call('welcome', {})
  workspace.value ??= greeting.workspace
  welcome.value = greeting
}

addEventListener('popstate', showRoute)
addEventListener('click', followLink)
subscribe('overview', () => ({}), receive, report)
effect(() => void (connection.value === 'open' && greet().catch(report)))
effect(() => void (document.documentElement.dataset.theme = theme.value))
effect(() => {
  const waiting = overview.value?.prompts.length
  document.title = `${waiting ? `(${waiting}) ` : ''}${sessionOf(route.value[1])?.title ?? 'Cordon'}`
})
