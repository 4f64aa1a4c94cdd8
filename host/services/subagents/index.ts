// Invariant: a subagent can do nothing that its parent cannot. It has the same policy, preset and sandbox, and whatever
// restricts or guards an ancestor's calls applies to its own.
import { Service, type Context } from '../../../kernel/index.ts'
import type { SubagentKind, SubagentRequest, SubagentUpdate } from '../../../sdk/contracts/subagents.ts'
import { callerOf, origins, type Caller } from '../caller.ts'
import type { LiveAgent } from '../live-agent.ts'
import { Allowances } from './allowance.ts'
import { runSubagent } from './run.ts'

export class Subagents extends Service {
  static inject = ['agents', 'tools']

  private readonly own: { ctx: Context }
  private readonly allowances = new Allowances()

  constructor(ctx: Context) {
    super(ctx, 'subagents')
    this.own = { ctx }
  }

  launch(kind: SubagentKind, request: SubagentRequest): AsyncIterable<SubagentUpdate> {
    const caller: Caller = callerOf(this.ctx)
    const originator = request.signal && origins.get(request.signal)?.originator
    // Through a subagent, a plugin that may call just this tool would have all the others.
    if (originator && originator.principal.kind !== 'model') originator.require('agents:create', 'start a subagent')
    const parent = request.parent as unknown as LiveAgent
    const left = new AbortController()
    const updates = runSubagent({
      ...{ ctx: this.own.ctx, kind, request, parent, caller },
      allowance: this.allowances.take(parent, request),
      signal: AbortSignal.any([left.signal, request.signal ?? []].flat()),
    })
    // A generator would hear that its reader has left only when the subagent had finished.
    const leave = (): Promise<IteratorResult<SubagentUpdate>> => {
      left.abort()
      return updates.return(undefined)
    }
    return { [Symbol.asyncIterator]: () => ({ next: () => updates.next(), return: leave }) }
  }
}
