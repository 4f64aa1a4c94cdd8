// What a subagent takes from its parent: always its bounds, and in a fork its history.
import { Context } from '../../../kernel/index.ts'
import type { Message } from '../../../sdk/contracts/messages.ts'
import type { Restriction } from '../../../sdk/contracts/tools.ts'
import { scopeOf } from '../caller.ts'
import type { LiveAgent } from '../live-agent.ts'
import type { LiveSession } from '../sessions/index.ts'
import type { Tools } from '../tools/index.ts'

/** `ctx` is scoped to the subagent. The parent's guards see each call as the parent's own. */
export function inheritBounds(ctx: Context, parent: LiveAgent, filter: Restriction | undefined): void {
  const tools = ctx.tools as unknown as Tools
  const agent = parent.handle
  tools.restrict({ allow: tools.schemas(agent).map(({ name }) => name) })
  if (filter) tools.restrict(filter)
  // It would restart the sandbox under the other agents that share it.
  tools.guard(({ name }) =>
    name === 'request_access' ? 'A subagent cannot ask for access. Say in your answer what you need.' : undefined,
  )
  tools.guard((exec) => tools.objectionWithin(parent.session, { ...exec, agent }))

  const parentsOwn = { [Context.filter]: (listener: Context) => scopeOf(listener) === parent.session }
  ctx.on('tools/pre-execute', async (exec, next) => {
    const allow = () => ({ kind: 'allow' }) as const
    const inherited = await ctx.waterfall(parentsOwn, 'tools/pre-execute', { ...exec, agent }, allow)
    if (inherited.kind === 'deny') return inherited
    const own = await next()
    return own.kind === 'allow' ? inherited : own
  })
}

/** Leaves out the step that is still open, whose calls have no results yet. */
export function inheritHistory(session: LiveSession, parent: LiveSession): void {
  const all = parent.history.messages
  const lastReply = all.findLastIndex(({ role }) => role === 'assistant')
  const count = (type: string): number =>
    all.slice(lastReply).flatMap(({ content }: Message) => content.filter((block) => block.type === type)).length
  const messages = count('tool-call') > count('tool-result') ? all.slice(0, lastReply) : [...all]
  session.append('history/replace', { revision: 0, reason: 'fork', edits: [{ start: 0, end: 0, messages }] })
}
