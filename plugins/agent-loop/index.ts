// The agent loop. It never holds the conversation: the supervisor derives each request from the session's log.
import type { Agent, Context } from '../../sdk/index.ts'
import { Inbox } from './inbox.ts'
import { runTurn } from './turn.ts'

export const name = 'agent-loop'
export const inject = ['agents', 'llm', 'tools', 'systemPrompt']

export function apply(ctx: Context): void {
  const inboxes = new WeakMap<Agent, Inbox>()
  function inboxOf(agent: Agent): Inbox {
    if (!inboxes.has(agent)) inboxes.set(agent, new Inbox())
    return inboxes.get(agent)!
  }

  ctx.agents.setFactory({
    deliver: (agent, delivery, message) => inboxOf(agent).add(delivery, message),
    clearInbox: (agent) => inboxOf(agent).clear(),
    async run({ agent, lastTurn, signal }) {
      const inbox = inboxOf(agent)
      if (lastTurn > 0) inbox.recall(await agent.session.readContexts())
      for (let turn = lastTurn + 1; inbox.wakes && !signal.aborted; turn++) {
        await runTurn({ ctx, agent, inbox, turn, signal })
      }
    },
  })
}
