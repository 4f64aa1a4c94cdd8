// Language servers, inside the session's sandbox. Each starts at the first question about one of its files.
import { extname, resolve } from 'node:path'
import { HarnessError, type Context, type Lsp, type LspResult } from '../../sdk/index.ts'
import { Serial } from '../../sdk/serial.ts'
import { defaultServers, type ServerConfig } from './config.ts'
import { readSource } from './documents.ts'
import { answer } from './operations.ts'
import { Server } from './server.ts'

export { Config } from './config.ts'
export const name = 'lsp-sandbox'

interface Slot {
  config: ServerConfig
  /** One question at a time, so that each sees the files as it left them. */
  questions: Serial
  server?: Server
}

export function apply(ctx: Context, { servers }: { servers: Record<string, ServerConfig> }): void {
  const slots: Slot[] = [...Object.values(servers), ...defaultServers].map((config) => ({
    config,
    questions: new Serial(),
  }))
  ctx.effect(() => async () => void (await Promise.all(slots.map(({ server }) => server?.stop()))))

  function slotFor(file: string): Slot {
    const slot = slots.find(({ config }) => Object.hasOwn(config.extensionToLanguage, extname(file)))
    if (slot) return slot
    const known = new Set(slots.flatMap(({ config }) => Object.keys(config.extensionToLanguage)))
    const message = `No language server is set up for ${file}, only for ${[...known].join(' ')}. Use grep.`
    throw new HarnessError(message, 'LSP_UNAVAILABLE')
  }

  const provider: Lsp = {
    async query(query, signal) {
      const file = resolve(query.filePath)
      const slot = slotFor(file)
      const ask = async (): Promise<LspResult> => {
        signal?.throwIfAborted()
        const text = readSource(file)
        if (!slot.server?.isRunning) slot.server = new Server(slot.config)
        await slot.server.prepare(file, text, signal)
        return answer(slot.server, query, { file, text }, signal)
      }
      return slot.questions.run(async () => {
        // A server that died since the last question may not have been noticed yet.
        const isOld = slot.server?.isRunning
        return ask().catch((error: unknown) => (isOld && !slot.server?.isRunning ? ask() : Promise.reject(error)))
      })
    },
  }
  ctx.reflect.provide('lsp', provider)
}
