import type { Agent } from '../../../sdk/contracts/agents.ts'
import type { Api, Off } from '../../../sdk/contracts/define.ts'
import type { AssembleContext, PromptPart, PromptVariable, systemPrompt } from '../../../sdk/contracts/system-prompt.ts'
import { failing } from '../unsupported.ts'

type Remote = Api<typeof systemPrompt>

/** DSH gives the agent a second time, as the scope of the assembly. */
export function withScope(context: AssembleContext): AssembleContext {
  return Object.assign(context, { scope: context.agent })
}

function scoped(part: PromptPart): PromptPart {
  const { text } = part
  return typeof text === 'function' ? { ...part, text: (context) => text.call(part, withScope(context)) } : part
}

export const systemPromptFacade = {
  ...failing('systemPrompt', 'tools', 'suppressRuntimeContext'),
  section: (remote: Remote, part: PromptPart): Off => remote.section(scoped(part)),
  context: (remote: Remote, part: PromptPart): Off => remote.context(scoped(part)),
  variable: (remote: Remote, name: string, text: PromptVariable): Off =>
    remote.variable(name, (context) => text(withScope(context))),
  assemble: (remote: Remote, context: AssembleContext & { scope?: Agent } = {}): Promise<unknown> =>
    remote.assemble({ agent: context.agent ?? context.scope, signal: context.signal }),
}
