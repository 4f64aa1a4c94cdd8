import { RotateCw, ShieldAlert, ShieldCheck } from 'lucide-preact'
import type { VNode } from 'preact'
import { useEffect, useRef, useState } from 'preact/hooks'
import { sessionOf } from '../state.ts'

/** The shell lasts for as long as this is mounted, whether or not it shows. */
export function TerminalView({ session, isShown }: { session: string; isShown: boolean }): VNode {
  const screen = useRef<HTMLDivElement>(null)
  const [ending, setEnding] = useState<string>()
  const [round, setRound] = useState(0)
  useEffect(() => {
    const stop = new AbortController()
    setEnding(undefined)
    import('./shell.ts')
      .then(({ runShell }) => runShell(screen.current!, session, stop.signal))
      .then(
        () => setEnding('The shell has ended.'),
        ({ message }: Error) => stop.signal.aborted || setEnding(`The shell has ended: ${message}`),
      )
    return () => stop.abort()
  }, [round])
  useEffect(() => void (isShown && screen.current!.querySelector('textarea')?.focus()), [isShown])
  const isUnconfined = sessionOf(session)?.isUnconfined
  const about = isUnconfined
    ? 'There is no sandbox: this shell has all of your rights.'
    : "A shell in the session's sandbox, with the rights of the agent's commands."
  return (
    <div class="stage" hidden={!isShown}>
      <p class="strip row faint">
        {isUnconfined ? <ShieldAlert class="bad" /> : <ShieldCheck />}
        <span class="grow clip">{ending ?? `${about} Shift+Esc leaves it.`}</span>
        {ending && (
          <button onClick={() => setRound(round + 1)}>
            <RotateCw /> New shell
          </button>
        )}
      </p>
      <div class="console">
        <div ref={screen} />
      </div>
    </div>
  )
}
