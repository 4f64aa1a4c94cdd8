// The calls of one step. Each is durable before it runs, and gets exactly one result, logged in the model's order.
import { randomUUID } from 'node:crypto'
import { fixedLimits } from '../../../sdk/limits.ts'
import type { Message, ResultBlock, ToolCallBlock } from '../../../sdk/contracts/messages.ts'
import type { HostedTool, StepCalls, StepOutcome, ToolResult } from '../../../sdk/contracts/tools.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import type { Approval } from '../approval.ts'
import type { Scope } from '../caller.ts'
import { rootOf } from '../lineage.ts'
import { asLive } from '../sessions/index.ts'
import { failure, type Pipeline } from './pipeline.ts'

export const maxParallel = fixedLimits.parallelToolCalls

interface Parsed extends ToolCallBlock {
  args?: unknown
  fault?: Error
}

/** `present` gives what the model is shown of a result. */
export async function runStep(
  pipeline: Pipeline,
  { agent, turn, step, calls, signal }: StepCalls,
  present: (content: ResultBlock[]) => Promise<ResultBlock[]>,
): Promise<StepOutcome> {
  const session = asLive(agent.session)
  const outcome: StepOutcome = { contexts: [], concludesTurn: false, failed: 0 }

  async function run({ id: callId, name, args, fault }: Parsed): Promise<ToolResult> {
    const exec = { callId, rootCallId: callId, name, arguments: args, agent, signal }
    const result = fault ? failure(fault) : await pipeline.run(exec, session, pipeline.model)
    return { ...result, content: await present(result.content) }
  }

  function log(
    { id }: Parsed,
    { content, isError, error, meta, view, additionalContexts = [], concludesTurn }: ToolResult,
  ): void {
    const block = { type: 'tool-result', toolCallId: id, content, ...(isError && { isError }) } as const
    const message: Message = { id: randomUUID(), role: 'user', content: [block], source: { kind: 'tool' } }
    session.append('tool/result', { turn, step, message, error: error?.info, meta, view })
    outcome.contexts.push(...additionalContexts)
    outcome.concludesTurn ||= concludesTurn === true
    if (isError) outcome.failed++
  }

  const tools = new Map(pipeline.offered(session).map(({ item }) => [item.name, item]))
  for (const group of await inGroups(calls.map(parse), tools)) {
    // The end of the step gives the calls that never started their results.
    if (signal.aborted) break
    for (const { id: callId, name, arguments: text } of group) {
      session.append('tool/call', { turn, step, callId, name, arguments: text })
    }
    await session.flush()
    const takeBack = loanEndedBy(group[0]!.name, session, pipeline.approval)
    const running = group.map(run)
    for (const [index, call] of group.entries()) log(call, await running[index]!)
    takeBack?.()
  }
  return outcome
}

/** What was approved for one call lasts while the model asks for more, and ends with the first call that could use it. */
export function loanEndedBy(tool: string, session: Scope, approval: Approval): (() => void) | undefined {
  return tool === 'request_access' ? undefined : approval.lentOnce(rootOf(session))
}

function parse(call: ToolCallBlock): Parsed {
  try {
    // Models send nothing at all for a tool that takes nothing.
    return { ...call, args: JSON.parse(call.arguments.trim() || '{}') }
  } catch (error) {
    const message = `The arguments of ${call.name} are not valid JSON (${(error as Error).message}). Send the call again with one JSON object.`
    return { ...call, fault: new HarnessError(message, 'INVALID_ARGS') }
  }
}

/** Neighbours that are safe to overlap share a group. Every other call has one to itself. */
async function inGroups(calls: Parsed[], tools: Map<string, HostedTool>): Promise<Parsed[][]> {
  const isSafe = async ({ name, args, fault }: Parsed): Promise<boolean> =>
    calls.length > 1 && !fault && (await tools.get(name)?.isConcurrencySafe?.(args)) === true
  const safe = await Promise.all(calls.map((call) => isSafe(call).catch(() => false)))
  const groups: Parsed[][] = []
  for (const [index, call] of calls.entries()) {
    const last = groups.at(-1)
    if (last && safe[index] && safe[index - 1] && last.length < maxParallel) last.push(call)
    else groups.push([call])
  }
  return groups
}
