import { constants } from 'node:os'

const endingSignals = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const

/** Calls `end` on the first signal that asks the process to stop, and exits on the second. Gives the way to stop that. */
export function onEndingSignal(end: (exitCode: number, signal: NodeJS.Signals) => void): () => void {
  let isEnding = false
  const onSignal = (signal: NodeJS.Signals): void => {
    const exitCode = 128 + constants.signals[signal]
    // Runners and sandboxes end by themselves when the supervisor has gone.
    if (isEnding) process.exit(exitCode)
    isEnding = true
    end(exitCode, signal)
  }
  for (const signal of endingSignals) process.on(signal, onSignal)
  return () => endingSignals.forEach((signal) => process.off(signal, onSignal))
}
