import type { ChildProcessWithoutNullStreams } from 'node:child_process'
import { constants } from 'node:os'
import type { Readable } from 'node:stream'
import type { Exit } from './types.ts'

const tailLength = 4096

/** Drains a stream, and returns a function that gives the end of what it has said. */
export function keepTail(stream: Readable): () => string {
  let tail = ''
  stream.setEncoding('utf8').on('data', (text: string) => (tail = (tail + text).slice(-tailLength)))
  return () => tail
}

/** An init process reports its child's death by a signal as a shell does, with 128 plus the signal's number. */
export function exitFromStatus(status: number | null, stderr: string): Exit {
  const signal = Object.entries(constants.signals).find(([, number]) => status === 128 + number)?.[0]
  return signal ? { code: null, signal: signal as NodeJS.Signals, stderr } : { code: status, signal: null, stderr }
}

export function withReason(exit: Exit, reason: string | undefined): Exit {
  return reason ? { ...exit, stderr: `${exit.stderr}\n${reason}`.trimStart() } : exit
}

export function childExit(child: ChildProcessWithoutNullStreams): Promise<Exit> {
  const stderr = keepTail(child.stderr)
  child.stdin.on('error', () => {}) // A write to a program that has ended; the exit tells the story.
  return new Promise((resolve) => {
    child.on('error', (error) => resolve({ code: null, signal: null, stderr: error.message }))
    child.on('exit', (code, signal) => {
      const finish = (): void => resolve({ code, signal, stderr: stderr() })
      if (child.stderr.closed) return finish()
      // A grandchild may keep the pipe open.
      child.stderr.on('close', finish)
      setTimeout(finish, 1000).unref()
    })
  })
}

/** Sends SIGKILL to a process, or to a group if `pid` is negative, unless it has already gone. */
export function killProcess(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL')
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error
  }
}

export function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0)
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM'
  }
}
