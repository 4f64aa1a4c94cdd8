import { Type, type Static } from '@sinclair/typebox'
import { Agent } from './agents.ts'
import { Callback, event, method, Name, Signal } from './define.ts'
import type { Api, Listeners } from './define.ts'
import { ToolSchema } from './messages.ts'

export const AssembleContext = Type.Object({ agent: Type.Optional(Agent), signal: Type.Optional(Signal) })
export type AssembleContext = Static<typeof AssembleContext>

/** Lower orders come first: -100 is the identity, 0 the persona, 100 to 199 guidance on tools. */
export const PromptPart = Type.Object({
  name: Name,
  order: Type.Number(),
  text: Type.Union([Type.String(), Callback([AssembleContext], Type.Optional(Type.String()))]),
  complete: Type.Optional(Type.Boolean()),
  /** For text from elsewhere, in which `{{name}}` is no variable. */
  literal: Type.Optional(Type.Boolean()),
})
export type PromptPart = Static<typeof PromptPart>

export const PromptVariable = Callback([AssembleContext], Type.Optional(Type.String()))
export type PromptVariable = Static<typeof PromptVariable>

const Texts = Type.Array(Type.Object({ name: Name, text: Type.String() }))

export const Assembly = Type.Object({
  sections: Texts,
  contexts: Texts,
  tools: Type.Array(ToolSchema),
  variables: Type.Record(Type.String(), Type.String()),
})
export type Assembly = Static<typeof Assembly>

export const systemPrompt = {
  section: method('register', 'prompt:add', [PromptPart]),
  /** Text that changes. It reaches the model as a logged message, so the cached prefix of the request stays whole. */
  context: method('register', 'prompt:add', [PromptPart]),
  variable: method('register', 'prompt:add', [Name, PromptVariable]),
  assemble: method('async', 'conversation:read', [Type.Optional(AssembleContext)], Assembly),
  /** Assembles the prompt and the tools for the agent's next `llm.streamStep`, and gives only the contexts. */
  prepareStep: method('async', 'agents:loop', [Type.Object({ agent: Agent, signal: Signal })], Texts),
}

export const systemPromptEvents = {
  'system-prompt/assemble': event('waterfall', { listen: 'conversation:read' }, [Assembly, AssembleContext], Assembly),
}

declare module '../../kernel/index.ts' {
  interface Context {
    systemPrompt: Api<typeof systemPrompt>
  }
  interface Events extends Listeners<typeof systemPromptEvents> {}
}
