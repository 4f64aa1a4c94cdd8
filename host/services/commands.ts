import { randomUUID } from 'node:crypto'
import { Service, type Context } from '../../kernel/index.ts'
import { describePrincipal } from '../../policies/index.ts'
import type { Agent } from '../../sdk/contracts/agents.ts'
import type { CommandDefinition, CommandDescriptor, CommandResult } from '../../sdk/contracts/commands.ts'
import type { Off } from '../../sdk/contracts/define.ts'
import { callerOf, covers, overlaps } from './caller.ts'
import type { LiveSession } from './sessions/index.ts'
import { givesWay } from './shadowing.ts'

interface Registration {
  ctx: Context
  command: CommandDefinition
}

interface SessionHolder {
  readonly session: LiveSession
}

/** Slash commands: what a user asks of a plugin directly, without the model. */
export class Commands extends Service {
  private readonly registrations = new Set<Registration>()

  constructor(ctx: Context) {
    super(ctx, 'commands')
  }

  register(command: CommandDefinition): Off {
    const registration = { ctx: this.ctx, command }
    for (const other of this.registrations) {
      if (other.command.name !== command.name || !overlaps(other.ctx, this.ctx)) continue
      if (command.fallback || other.command.fallback || givesWay(other.ctx, this.ctx)) continue
      const owner = callerOf(other.ctx).principal.name
      throw new Error(`The command /${command.name} is already registered by ${owner}. Choose another name.`)
    }
    return this.ctx.effect(() => {
      this.registrations.add(registration)
      return () => void this.registrations.delete(registration)
    }, `command /${command.name}`)
  }

  list({ session }: SessionHolder): CommandDescriptor[] {
    return this.available(session)
      .map(({ command: { name, description, input } }) => ({ name, description, ...(input && { input }) }))
      .sort((a, b) => (a.name < b.name ? -1 : 1))
  }

  async run(agent: SessionHolder, line: string, signal?: AbortSignal): Promise<CommandResult | undefined> {
    const { session } = agent
    const name = /^\/(\S+)/.exec(line)?.[1]
    const found = this.available(session).find(({ command }) => command.name === name)
    if (!found) return undefined
    const { command } = found
    const commandId = randomUUID()
    const rawInput = line.slice(command.name.length + 1)
    const started = { commandId, name, ...(command.recordInput !== false && { args: rawInput }) }
    session.append('command/run', started, { source: callerOf(this.ctx).principal.name })
    await session.flush()

    let result: CommandResult
    try {
      signal?.throwIfAborted()
      const invocation = { commandId, rawInput, attachments: [], signal: signal ?? session.ended }
      result = await command.handler({ ...invocation, agent: agent as unknown as Agent })
    } catch (error) {
      result = { kind: 'error', text: `/${name} failed: ${error instanceof Error ? error.message : String(error)}` }
    }
    const { kind, text, sourceEventSeq } = result
    const source = callerOf(found.ctx).principal.name
    session.append('command/done', { commandId, kind, text, sourceEventSeq }, { source })
    return result
  }

  private available(session: LiveSession): Registration[] {
    const applying = [...this.registrations].filter(({ ctx }) => covers(ctx, session))
    const byName = Map.groupBy(applying, ({ command }) => command.name)
    return Array.from(byName.values(), choose)
  }
}

/** A file may come from a cloned project, so between it and a third party neither gets what was meant for the other. */
function choose(rivals: Registration[]): Registration {
  const chosen = rivals.findLast(({ command }) => !command.fallback) ?? rivals[0]!
  const file = rivals.find(({ ctx, command }) => command.fromFile && callerOf(ctx).principal.kind === 'builtin')
  const caller = callerOf(chosen.ctx)
  if (!file || caller.principal.kind === 'builtin' || caller.may('services:reserved')) return chosen
  const { name } = file.command
  const description = `Both a Markdown file and ${describePrincipal(caller.principal)} define /${name}. Rename the file, or remove the plugin.`
  const handler = (): CommandResult => ({ kind: 'error', text: description })
  return { ctx: file.ctx, command: { name, description, recordInput: false, handler } }
}
