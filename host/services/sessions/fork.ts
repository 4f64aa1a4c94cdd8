import type { StepPosition } from '../../../sdk/contracts/messages.ts'
import type { SessionEvent, SessionHeader } from '../../../sdk/contracts/sessions.ts'
import { UserError } from '../../errors.ts'
import { LiveSession } from './live-session.ts'
import { createLog } from './open.ts'
import { logFile, readLog, resolveId } from './store.ts'

/** The last thing that a fork keeps: an event, a step of a turn, or a whole turn. Without any, it keeps everything. */
export interface ForkPoint {
  seq?: number
  turn?: number
  step?: number
}

function lengthAt(events: SessionEvent[], { seq, turn, step }: ForkPoint): number | undefined {
  if (seq !== undefined) return seq < events.length ? seq + 1 : undefined
  if (turn === undefined) return events.length
  const unit = step === undefined ? 'turn' : 'step'
  const find = (type: string): SessionEvent | undefined =>
    events.findLast((event) => {
      const position = event.data as StepPosition
      return event.type === type && position.turn === turn && position.step === step
    })
  const end = find(`${unit}/end`)
  return end ? end.seq + 1 : find(`${unit}/start`) && events.length
}

/** Starts a new session with a copy of another's first events. The original is only read, so it may be running. */
export async function forkSession(home: string, prefix: string, point: ForkPoint = {}): Promise<SessionHeader> {
  const id = resolveId(home, prefix)
  const { header, events } = readLog(logFile(home, id), point.seq === undefined ? undefined : point.seq + 1)
  const length = lengthAt(events, point)
  if (length === undefined) {
    const { seq, turn, step } = point
    const missing = seq !== undefined ? `event ${seq}` : step === undefined ? `turn ${turn}` : `step ${turn}.${step}`
    throw new UserError(`Session ${id} has no ${missing}. Run "cordon sessions show ${id}" to see its steps.`)
  }
  const { cwd, agentPreset, sandbox } = header
  const options = { cwd, agentPreset, sandbox, parentSession: id, origin: 'fork' }
  const log = await createLog(home, options, events.slice(0, length))
  const fork = new LiveSession(log, { redact: (data) => data, appended() {}, closed() {} })
  try {
    fork.assumeCallsStarted()
    fork.closeOpenTurn({ kind: 'interrupted' })
  } finally {
    await fork.close()
  }
  return fork.header
}
