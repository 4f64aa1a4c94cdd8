// `cordon-harness/sdk/testing`: mounts a plugin in a real cell and sandbox, under a supervisor made for the test.
import { randomUUID } from 'node:crypto'
import { mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { CommandResult } from '../sdk/contracts/commands.ts'
import type { ToolResult } from '../sdk/contracts/tools.ts'
import type { Harness } from './harness.ts'
import { manifestOf } from './install/entry.ts'
import { accessOf, parseGrant } from './install/grant-words.ts'
import { declaredGrants } from './install/requests.ts'
import { openScratch, scratchModel } from './install/scratch.ts'

export interface MountOptions {
  config?: unknown
  /** As for `cordon plugin grant`. Without it, the plugin holds what the `cordon` field of its package.json asks for. */
  grants?: string[]
  /** The workspace's files, by their paths in it. */
  files?: Record<string, string>
  secrets?: Record<string, string>
  sandbox?: string
}

export interface MountedPlugin extends AsyncDisposable {
  readonly harness: Harness
  readonly workspace: string
  /** What the plugin and the supervisor have logged. */
  readonly logs: string[]
  /** Calls any tool of the session through the whole pipeline. `text` is what the model would read. */
  call(name: string, args?: unknown): Promise<ToolResult & { text: string }>
  /** Runs a slash command, such as `/greet Ada`. */
  command(line: string): Promise<CommandResult | undefined>
  systemPrompt(): Promise<string>
  close(): Promise<void>
}

/** `source` is a package's folder or one file. Rejects if the plugin does not start. */
export async function mountPlugin(source: string | URL, options: MountOptions = {}): Promise<MountedPlugin> {
  const { config, files = {}, secrets, sandbox } = options
  const { env } = process
  const path = resolve(source instanceof URL ? fileURLToPath(source) : source)
  const grants = options.grants ?? declaredGrants(manifestOf(path) ?? {}, env)
  const rules = grants.map((grant) => {
    const allow = { ...accessOf(parseGrant(grant, { cwd: process.cwd(), env })), readWithNetwork: true }
    return { for: 'plugin', allow } as const
  })
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'cordon-plugin-')))
  const logs: string[] = []
  const harness = await openScratch({
    ...{ folder, env, secrets, sandbox, policy: { rules } },
    files: Object.fromEntries(Object.entries(files).map(([name, text]) => [join('workspace', name), text])),
    rows: [{ id: 'plugin-under-test', name: path, config, required: true }],
    notify: (line) => void logs.push(line),
  })
  const close = async (): Promise<void> =>
    void (await harness.close().finally(() => rmSync(folder, { recursive: true, force: true })))
  try {
    await harness.start()
    const agent = (await harness.agents.create({ model: scratchModel })).handle
    const { ctx } = harness
    return {
      ...{ harness, logs, close, workspace: harness.core.workspace, [Symbol.asyncDispose]: close },
      async call(name, args = {}) {
        const result = await ctx.get('tools')!.execute({ callId: randomUUID(), name, arguments: args, agent })
        return { ...result, text: result.content.map((block) => ('text' in block ? block.text : '')).join('') }
      },
      command: (line) => ctx.get('commands')!.run(agent, line),
      async systemPrompt() {
        const { sections, contexts } = await ctx.get('systemPrompt')!.assemble({ agent })
        return [...sections, ...contexts].map(({ text }) => text).join('\n\n')
      },
    }
  } catch (error) {
    await close()
    throw error
  }
}
