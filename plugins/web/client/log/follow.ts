import { useEffect, useMemo, useState } from 'preact/hooks'
import type { LogPage } from '../../../../sdk/index.ts'
import { subscribe } from '../api.ts'
import { Trajectory } from './trajectory.ts'
import { Transcript } from './transcript.ts'

export interface Log {
  transcript: Transcript
  trajectory: Trajectory
  /** The `seq` to go on from, which also tells whether anything is new. */
  next: number
  isLoaded: boolean
  error?: string
}

/** Follows a session's log, and draws the caller again as it grows. */
export function useLog(session: string): Log {
  const log = useMemo<Log>(
    () => ({ transcript: new Transcript(), trajectory: new Trajectory(), next: 0, isLoaded: false }),
    [session],
  )
  const [, redraw] = useState({})
  useEffect(() => {
    function receive({ events, next, isCaughtUp }: LogPage): void {
      for (const event of events) {
        if (event.type.startsWith('subagent/') && !event.source) log.transcript.addSubagentEvent(event)
        else log.transcript.add(event)
        log.trajectory.add(event)
      }
      log.next = next
      if ((log.isLoaded ||= isCaughtUp)) redraw({})
    }
    function fail({ message }: Error): void {
      log.error = message
      redraw({})
    }
    return subscribe('follow', () => ({ session, from: log.next }), receive, fail)
  }, [log])
  // A copy, since a component whose props are the same objects is not drawn again.
  return { ...log }
}
