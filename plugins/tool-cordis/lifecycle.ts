import { defineTool, ToolArgsError, type Context, type Experiment, type ToolDefinition } from '../../sdk/index.ts'
import { lines, record, requiredBoolean, requiredString } from '../shared/tool-output.ts'

const pluginId = { ...requiredString, description: 'As cordis_define gave it.' } as const

export function lifecycleTools(ctx: Context): ToolDefinition[] {
  return [
    defineTool({
      name: 'cordis_define',
      description:
        'Record a new plugin, or a new version of one, and check its syntax. Nothing runs until cordis_run. ' +
        'Each version is a package with its own id, and never changes.',
      parameters: {
        plugin: {
          type: 'object',
          required: true,
          additionalProperties: false,
          properties: {
            kind: { ...requiredString, enum: ['new', 'existing'] },
            idPrefix: { type: 'string', description: 'For a new plugin: a few lowercase letters that begin its id.' },
            pluginId: { type: 'string', description: 'For a new version of an existing plugin.' },
          },
        },
        name: { ...requiredString, description: 'A short name, for the user.' },
        purpose: { ...requiredString, description: 'One sentence, for the user.' },
        code: {
          type: 'object',
          required: true,
          additionalProperties: false,
          properties: {
            host: {
              ...requiredString,
              description: 'The body of an async function that returns the plugin: return { inject, apply(ctx) {} }',
            },
          },
        },
        permissions: {
          type: 'array',
          items: { type: 'string' },
          description: 'Only for a permission that the plugin was refused and not asked about, such as prompt:add.',
        },
      },
      output: {
        schema: record({ pluginId: requiredString, packageId: requiredString }),
        render: (_args, ids) => lines(`Defined ${ids.pluginId}/${ids.packageId}. Start it with cordis_run.`),
      },
      async execute(
        { plugin: { kind, idPrefix, pluginId: existing }, name, purpose, code, permissions = [] },
        { signal },
      ) {
        if (kind === 'existing' ? !existing : !/^[a-z]{1,20}$/.test(idPrefix ?? '')) {
          throw new ToolArgsError([
            'kind "new" needs an idPrefix of 1 to 20 lowercase letters, and "existing" a pluginId',
          ])
        }
        const identity = kind === 'new' ? { idPrefix } : { pluginId: existing }
        const defined = await ctx.experiments.define(
          { ...identity, name, purpose, code: code.host, permissions },
          signal,
        )
        return { pluginId: defined.pluginId, packageId: defined.packageId }
      },
    }),
    defineTool({
      name: 'cordis_run',
      description:
        'Start a version of a plugin, in place of the one that is running. If it fails, the old one runs on. ' +
        'The user is shown the code and asked for any permission that it needs; after a refusal, do not ask again.',
      parameters: {
        pluginId,
        packageId: { type: 'string', description: 'The default is the latest.' },
        mode: { type: 'string', enum: ['run', 'update'], description: 'Both do the same.' },
      },
      output: {
        schema: { type: 'json' },
        render: (_args, value) => lines(...describeRun(value as unknown as Experiment)),
      },
      execute: ({ pluginId, packageId }, { signal }) => ctx.experiments.run(pluginId, packageId, signal) as never,
    }),
    defineTool({
      name: 'cordis_stop',
      description: 'Stop a plugin and undo all that it registered. Its versions stay, so it can run again.',
      parameters: { pluginId },
      output: {
        schema: record({ pluginId: requiredString, wasRunning: requiredBoolean }),
        render: (_args, { pluginId, wasRunning }) =>
          lines(`${pluginId} ${wasRunning ? 'is stopped' : 'was not running'}.`),
      },
      execute: async ({ pluginId }) => ({ pluginId, wasRunning: await ctx.experiments.stop(pluginId) }),
    }),
    defineTool({
      name: 'cordis_undefine',
      description: 'Stop a plugin and forget all its versions. The user can then no longer keep it.',
      parameters: { pluginId },
      output: {
        schema: record({ pluginId: requiredString, wasRunning: requiredBoolean }),
        render: (_args, { pluginId }) => lines(`Removed ${pluginId}.`),
      },
      execute: async ({ pluginId }) => ({ pluginId, wasRunning: await ctx.experiments.undefine(pluginId) }),
    }),
  ]
}

function describeRun({
  pluginId,
  currentPackageId,
  status,
  waitingFor,
  effects,
  diagnostics,
  keep,
}: Experiment): (string | false)[] {
  return [
    `${pluginId}/${currentPackageId} is ${status}${waitingFor.length > 0 ? ` for ${waitingFor.join(', ')}` : ''}.`,
    effects.length > 0 && `It added: ${effects.join(', ')}.`,
    diagnostics.length > 0 && `It logged:\n${diagnostics.join('\n')}`,
    `The user can keep it with: ${keep}`,
  ]
}
