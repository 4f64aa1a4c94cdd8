// A tool's schemas are its plugin's code, patterns included, so arguments are checked here and under this cell's limits.
import type { Context } from '../../../kernel/index.ts'
import type { Api, Off } from '../../../sdk/contracts/define.ts'
import type { Message } from '../../../sdk/contracts/messages.ts'
import type { HostedTool, ToolDefinition, ToolExecution, ToolResult, tools } from '../../../sdk/contracts/tools.ts'
import { HarnessError, ToolArgsError } from '../../../sdk/errors.ts'
import { fixedLimits } from '../../../sdk/limits.ts'
import { checkerOf } from '../schema-check.ts'
import { failing } from '../unsupported.ts'
import { withImageData } from './attachments.ts'
import { withInitiator } from './initiator.ts'
import { authored } from './messages.ts'

type Remote = Api<typeof tools>
type Definition = ToolDefinition<unknown>

const rememberedCalls = 1000
const maxViewCharacters = fixedLimits.toolViewCharacters
const tokens = new Map<string, symbol>()

/** Gives a call the same symbol wherever this cell meets it, as plugins key their notes on it. */
function tokenOf(agent: ToolExecution['agent'], callId: string): symbol {
  const key = `${agent?.id} ${callId}`
  if (!tokens.has(key)) tokens.set(key, Symbol(callId))
  if (tokens.size > rememberedCalls) tokens.delete(tokens.keys().next().value!)
  return tokens.get(key)!
}

/** A nested call also gets a `parent`, the token of the model's call that led to it. */
export function withToken(exec: ToolExecution): ToolExecution & { token: symbol } {
  const { agent, callId, rootCallId } = exec
  const nesting = callId !== rootCallId && { parent: tokenOf(agent, rootCallId) }
  return Object.assign(exec, { token: tokenOf(agent, callId) }, nesting)
}

function host(tool: Definition, ctx: Context): HostedTool {
  const { name, description, parameters, output, timeoutMs } = tool
  if (typeof tool.execute !== 'function' || typeof output?.render !== 'function' || !output.schema) {
    throw new HarnessError(`The tool ${name} needs execute, output.schema and output.render`, 'INVALID_TOOL')
  }
  const checkArguments = checkerOf(parameters, 'arguments')
  const checkOutput = checkerOf(output.schema, 'value')

  function accepted(value: unknown): unknown {
    const copy: unknown = JSON.parse(JSON.stringify(value) ?? 'null')
    const faults = checkOutput(copy)
    if (faults.length === 0) return copy
    throw new HarnessError(`the tool's result does not match its schema: ${faults.join('; ')}`, 'INVALID_TOOL_OUTPUT')
  }

  async function run(exec: ToolExecution): Promise<ToolResult> {
    const args = exec.arguments
    const faults = checkArguments(args)
    if (faults.length > 0) throw new ToolArgsError(faults)
    const extras: Pick<ToolResult, 'additionalContexts' | 'concludesTurn'> = {}
    const context = Object.assign(withToken(exec), {
      deferContext: (message: Message) => void (extras.additionalContexts ??= []).push(authored(message)),
      concludeTurn: () => void (extras.concludesTurn = true),
    })
    const value = accepted(await withInitiator(exec.agent, () => tool.execute(args, context)))
    const meta = exec.callId === exec.rootCallId ? output.presentationMeta?.(args, value) : undefined
    const result = { isError: false, value, content: withImageData(output.render(args, value)), meta, ...extras }
    return { ...result, view: viewOf(args, result) }
  }

  /** It is only decoration, so a fault in it does not fail the call. */
  function viewOf(args: unknown, result: ToolResult): ToolResult['view'] {
    if (!tool.presentCall && !tool.presentResult) return undefined
    try {
      const json = JSON.stringify({
        ...Object(tool.presentCall?.(args)),
        ...Object(tool.presentResult?.(args, result)),
      })
      return json.length <= maxViewCharacters ? JSON.parse(json) : undefined
    } catch (error) {
      return void ctx.logger.warn(`The card of ${name} failed:`, error)
    }
  }

  return {
    name,
    description,
    parameters,
    outputSchema: output.schema,
    timeoutMs: timeoutMs && Math.ceil(timeoutMs),
    run: (exec) =>
      run(exec).catch((error: unknown) => {
        // The model gets the message. A fault in the code is also its author's business.
        const isFault = [TypeError, ReferenceError, RangeError].some((kind) => error instanceof kind)
        if (isFault) ctx.logger.warn(`The tool ${name} threw:`, error)
        throw error
      }),
    render: (args, value) => withImageData(output.render(args, accepted(value))),
    isConcurrencySafe:
      tool.isConcurrencySafe && ((args) => checkArguments(args).length === 0 && tool.isConcurrencySafe!(args) === true),
    finalizeContent: tool.finalizeContent && ((exec, result) => tool.finalizeContent!(withToken(exec), result)),
  }
}

export const toolsFacade = {
  ...failing('tools', 'presentAs', 'executionMode'),
  register(this: { ctx: Context }, remote: Remote, tool: Definition): Off {
    return remote.register(host(tool, this.ctx))
  },
  /** A tool's code stays in its plugin's cell, and only `tools.execute` runs it. */
  get(remote: Remote, ...args: Parameters<Remote['get']>): unknown {
    const schema = remote.get(...args)
    return schema && Object.defineProperty(schema, 'execute', { value: failing('tools.get()', 'execute').execute })
  },
  guard: (remote: Remote, guard: Parameters<Remote['guard']>[0]): Off => remote.guard((exec) => guard(withToken(exec))),
}
