import { useEffect, useState } from 'preact/hooks'
import { connection } from './api.ts'

export interface Loaded<T> {
  value?: T
  error?: string
  reload(): void
}

/** Loads when `key` changes or the connection returns, and again `everyMs` after each answer while the tab shows. */
export function useLoaded<T>(key: unknown, load: (signal: AbortSignal) => Promise<T>, everyMs?: number): Loaded<T> {
  const name = JSON.stringify(key)
  const [state, setState] = useState<{ name?: string; value?: T; error?: string }>({})
  const [round, setRound] = useState(0)
  const reload = (): void => setRound((last) => last + 1)
  const isOpen = connection.value === 'open'
  useEffect(() => {
    if (!isOpen) return
    const stop = new AbortController()
    let timer: number | undefined
    const again = (): void => void (timer = window.setTimeout(() => (document.hidden ? again() : reload()), everyMs))
    const settle = (outcome: typeof state): void => {
      if (stop.signal.aborted) return
      setState({ name, ...outcome })
      if (everyMs) again()
    }
    load(stop.signal).then(
      (value) => settle({ value }),
      (error: Error) => settle({ error: error.message }),
    )
    return () => {
      stop.abort()
      clearTimeout(timer)
    }
  }, [name, round, isOpen])
  return { ...(state.name === name && state), reload }
}

/** The value once it has stopped changing. */
export function useSettled<T>(value: T, ms: number = 200): T {
  const [settled, setSettled] = useState(value)
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), ms)
    return () => clearTimeout(timer)
  }, [value])
  return settled
}

/** Runs one piece of work at a time, and keeps its failure to show in place. */
export function useAction(): { isBusy: boolean; error?: string; run(work: () => Promise<unknown>): void } {
  const [state, setState] = useState<{ isBusy: boolean; error?: string }>({ isBusy: false })
  function run(work: () => Promise<unknown>): void {
    if (state.isBusy) return
    setState({ isBusy: true })
    work().then(
      () => setState({ isBusy: false }),
      (error: Error) => setState({ isBusy: false, error: error.message }),
    )
  }
  return { ...state, run }
}
