import { defineTool, HarnessError, type Context, type ToolDefinition } from '../../sdk/index.ts'
import { lines, requiredString } from '../shared/tool-output.ts'
import { globals } from './skill.ts'

interface Provider {
  method: string
  about: string
  answer(ctx: Context, input: { service?: string; event?: string }): string | Promise<string>
}

const providers: Record<string, Provider> = {
  Service: {
    method: 'listService',
    about: 'The services that a plugin can inject. With input {"service": NAME}, its methods, types and permissions.',
    answer: (ctx, { service }) => ctx.experiments.api('service', service),
  },
  Event: {
    method: 'listEvents',
    about: 'The events that a plugin can listen to. With input {"event": NAME}, its listener and types.',
    answer: (ctx, { event }) => ctx.experiments.api('event', event),
  },
  Builtin: {
    method: 'listBuiltins',
    about: "What a plugin's code can use without injecting it.",
    answer: () => globals,
  },
  Tool: {
    method: 'listTools',
    about: "This session's tools, with their schemas.",
    answer: (ctx) =>
      ctx.tools
        .schemas()
        .map((schema) => JSON.stringify(schema))
        .join('\n'),
  },
  Graph: {
    method: 'listPlugins',
    about: 'What is mounted for this session: each plugin, its state, what it uses and what it has added.',
    answer: (ctx) => ctx.experiments.graph(),
  },
}

const reading = {
  output: { schema: { type: 'string' }, render: (_args: unknown, text: string) => lines(text) },
  isConcurrencySafe: () => true,
} as const

export function inspectionTools(ctx: Context): ToolDefinition[] {
  return [
    defineTool({
      ...reading,
      name: 'cordis_inspect_list',
      description: 'List what cordis_inspect_query can tell you.',
      parameters: {},
      execute: () =>
        Object.entries(providers)
          .map(([id, { method, about }]) => `${id}.${method}: ${about}`)
          .join('\n'),
    }),
    defineTool({
      ...reading,
      name: 'cordis_inspect_query',
      description:
        'Read the exact API of a service or an event before you use it in a plugin, or see what is mounted now.',
      parameters: {
        platform: { type: 'string', enum: ['host'] },
        provider: { ...requiredString, enum: Object.keys(providers) },
        method: { type: 'string', description: 'Each provider has one, so this may be left out.' },
        input: {
          type: 'object',
          additionalProperties: false,
          properties: { service: { type: 'string' }, event: { type: 'string' } },
          description: 'Leave it out for a list of names.',
        },
      },
      execute: ({ provider, input = {} }) => providers[provider]!.answer(ctx, input),
    }),
    defineTool({
      ...reading,
      name: 'cordis_inspect_self',
      description:
        'List the plugins that this session has defined. With pluginId, also what that one has logged and what has ' +
        "gone wrong. With packageId too, that version's code.",
      parameters: { pluginId: { type: 'string' }, packageId: { type: 'string' } },
      async execute({ pluginId, packageId }) {
        const all = await ctx.experiments.list()
        if (pluginId === undefined) return JSON.stringify(all.map(({ diagnostics: _, ...summary }) => summary))
        const found = all.find((each) => each.pluginId === pluginId)
        if (!found)
          throw new HarnessError(`This session has no plugin "${pluginId}". Leave it out for a list.`, 'NOT_FOUND')
        const code = packageId && (await ctx.experiments.definition(pluginId, packageId)).code
        return [JSON.stringify(found), code].filter(Boolean).join('\n\n')
      },
    }),
  ]
}
