// The shell behind the web app's terminal. It runs inside the session's sandbox, and so can do what a command can.
import { randomUUID } from 'node:crypto'
import { createRequire } from 'node:module'
import { setTimeout as sleep } from 'node:timers/promises'
import type * as NodePty from 'node-pty'
import type { Context, UserTerminal } from '../../sdk/index.ts'
import { endTree, markVariable } from '../shared/process-tree.ts'

export const name = 'user-terminal'

/** Output is passed on in pieces no faster than this, which a browser can keep up with. A faster program waits. */
const frameMs = 16
const frameCharacters = 32 * 1024
const closeGraceMs = 1000
const shellEnv = { PS1: '\\[\\e[1m\\]\\W\\[\\e[0m\\] $ ', TERM: 'xterm-256color' }

export function apply(ctx: Context): void {
  const nodePty = createRequire(process.argv[1]!)('node-pty') as typeof NodePty
  const shells = new Map<string, NodePty.IPty>()

  const provider: UserTerminal = {
    async *open({ id, cols, rows }, signal) {
      const mark = randomUUID()
      const env = { ...process.env, ...shellEnv, [markVariable]: mark }
      const shell = nodePty.spawn('bash', ['--norc'], { cols, rows, env, name: shellEnv.TERM })
      let output = ''
      let wake = (): void => {}
      shells.set(id, shell)
      shell.onData((data) => {
        if ((output += data).length > frameCharacters) shell.pause()
        wake()
      })
      shell.onExit(() => (shells.delete(id), wake()))
      signal.addEventListener('abort', () => wake())
      try {
        while (!signal.aborted && (output || shells.has(id))) {
          if (!output) await new Promise<void>((resolve) => (wake = resolve))
          const piece = output
          output = ''
          if (piece) yield piece
          shell.resume()
          await sleep(frameMs)
        }
      } finally {
        const ending = endTree({ mark, leader: shell.pid }, closeGraceMs)
        if (shells.delete(id)) shell.kill('SIGHUP')
        shell.resume()
        await ending
      }
    },
    type: async ({ id, keys }) => shells.get(id)?.write(keys),
    resize: async ({ id, cols, rows }) => shells.get(id)?.resize(cols, rows),
  }
  ctx.reflect.provide('userTerminal', provider)
}
