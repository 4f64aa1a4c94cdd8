// Interactive terminals. This plugin lives inside the session's sandbox, so whatever runs in one is confined as it is.
import { HarnessError, type Context, type TerminalInfo, type Terminals } from '../../sdk/index.ts'
import { unusableFolder } from '../shared/programs.ts'
import { Terminal } from './terminal.ts'

export const name = 'terminals-sandbox'

const maxTerminals = 16

export function apply(ctx: Context): void {
  const open = new Map<string, { terminal: Terminal; name?: string }>()
  let opened = 0
  ctx.effect(() => async () => void (await Promise.all(Array.from(open.values(), ({ terminal }) => terminal.close()))))

  function find(id: string): Terminal {
    const found = open.get(id)
    if (found) return found.terminal
    throw new HarnessError(`There is no terminal ${id.slice(0, 100)}. List the open ones, or open one.`, 'NO_TERMINAL')
  }

  function infoOf(sessionId: string): TerminalInfo {
    const { pid, status } = find(sessionId)
    return { sessionId, name: open.get(sessionId)?.name, type: 'shell', pid, status }
  }

  const provider: Terminals = {
    async spawn({ type, name, cwd }, signal) {
      if (type !== 'shell') throw new HarnessError('The only type of terminal is "shell".', 'NO_BACKEND')
      if (open.size >= maxTerminals) {
        throw new HarnessError(`${maxTerminals} terminals are open already. Close one first.`, 'TOO_MANY_TERMINALS')
      }
      const unusable = unusableFolder(cwd)
      if (unusable) throw unusable
      const id = `pty-${++opened}`
      const terminal = new Terminal(cwd || '.')
      open.set(id, { terminal, name: name?.slice(0, 200) })
      const { viewport } = await terminal.send({ text: '', submit: false }, signal)
      return { ...infoOf(id), motd: viewport }
    },
    send: async (id, input, signal) => find(id).send(input, signal),
    read: async (id, range) => find(id).read(range),
    signal: async (id, signal) => ({ targetPgid: find(id).signal(signal) }),
    async kill(id) {
      await find(id).close()
      open.delete(id)
    },
    list: async () => [...open.keys()].map(infoOf),
  }
  ctx.reflect.provide('terminals', provider)
}
