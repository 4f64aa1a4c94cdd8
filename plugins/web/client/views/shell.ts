// xterm.js is as large as the rest of the app, so this is loaded when a terminal is first opened.
import { FitAddon } from '@xterm/addon-fit'
import { Terminal } from '@xterm/xterm'
import '@xterm/xterm/css/xterm.css'
import { call } from '../api.ts'

/** Resolves when the shell has ended. What it printed stays on show until the signal aborts. */
export async function runShell(element: HTMLElement, session: string, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted()
  const { fontFamily, color: foreground, backgroundColor: background } = getComputedStyle(element.parentElement!)
  const terminal = new Terminal({ fontFamily, fontSize: 13, scrollback: 5000, theme: { foreground, background } })
  const fitter = new FitAddon()
  const observer = new ResizeObserver(() => element.clientWidth > 0 && fitter.fit())
  terminal.loadAddon(fitter)
  terminal.open(element)
  fitter.fit()
  observer.observe(element)
  terminal.focus()
  // Tab belongs to the shell, so the keyboard needs another way out.
  terminal.attachCustomKeyEventHandler(
    ({ key, shiftKey }) => !(key === 'Escape' && shiftKey) || (terminal.blur(), false),
  )
  signal.addEventListener('abort', () => (observer.disconnect(), terminal.dispose()))

  const id = String(Math.random())
  const started = Promise.withResolvers<void>()
  // One call at a time keeps the keys in order. A failure also ends the stream below, which reports it.
  let line: Promise<unknown> = started.promise
  const inOrder = (send: () => Promise<void>): unknown => (line = line.then(send).catch(() => {}))
  const listeners = [
    terminal.onData((keys) => inOrder(() => call('typeInTerminal', { session, id, keys }))),
    terminal.onResize((size) => inOrder(() => call('resizeTerminal', { session, id, ...size }))),
  ]
  function onItem(output: string): void {
    started.resolve()
    terminal.write(output)
  }
  const { cols, rows } = terminal
  await call('terminal', { session, id, cols, rows }, { signal, onItem }).finally(() =>
    listeners.forEach((each) => each.dispose()),
  )
}
