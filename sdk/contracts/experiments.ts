import { Type, type Static } from '@sinclair/typebox'
import { method, Name, OneOf, Signal, type Api } from './define.ts'

const Text = Type.String()
const Texts = Type.Array(Text)

/** One version of a plugin that a model wrote. `code` is the body of a function that returns the plugin. */
export const Definition = Type.Object({
  pluginId: Name,
  packageId: Name,
  name: Name,
  purpose: Type.String({ maxLength: 1000 }),
  code: Text,
  permissions: Type.Array(Name, { maxItems: 100 }),
})
export type Definition = Static<typeof Definition>

/** Without `pluginId` it starts a new plugin, whose id begins with `idPrefix`. */
export const Draft = Type.Object({
  ...Type.Omit(Definition, ['pluginId', 'packageId']).properties,
  pluginId: Type.Optional(Name),
  idPrefix: Type.Optional(Type.String({ pattern: '^[a-z]{1,20}$' })),
})
export type Draft = Static<typeof Draft>

export const Experiment = Type.Object({
  pluginId: Name,
  status: OneOf('running', 'waiting', 'failed', 'stopped'),
  /** The version that last started. */
  currentPackageId: Type.Optional(Name),
  packages: Type.Array(Type.Pick(Definition, ['packageId', 'name', 'purpose'])),
  waitingFor: Texts,
  /** What it has registered. */
  effects: Texts,
  /** What it has logged, and what has gone wrong, since it was last started. */
  diagnostics: Texts,
  /** The command with which the user can install it. */
  keep: Text,
})
export type Experiment = Static<typeof Experiment>

/** Each works on the plugins that the caller's session has written. */
export const experiments = {
  /** They run for as long as this registration lasts. Those that the log left running start with the next turn. */
  open: method('register', 'code:run', []),
  define: method('async', 'code:run', [Draft, Signal], Definition, { patient: true }),
  /** Takes a plugin's id and a version's, by default the latest. If that fails, the version before it runs on. */
  run: method('async', 'code:run', [Name, Type.Optional(Name), Signal], Experiment, { patient: true }),
  /** This and `undefine` tell whether it was running. */
  stop: method('async', 'code:run', [Name], Type.Boolean(), { patient: true }),
  undefine: method('async', 'code:run', [Name], Type.Boolean(), { patient: true }),
  list: method('async', 'code:run', [], Type.Array(Experiment)),
  definition: method('async', 'code:run', [Name, Name], Definition),
  /** What is mounted, as this session may see it. */
  graph: method('async', 'code:run', [], Text, { patient: true }),
  /** The TypeScript face of one service or event, or without a name a list of all. */
  api: method('async', 'code:run', [OneOf('service', 'event'), Type.Optional(Text)], Text),
}

declare module '../../kernel/index.ts' {
  interface Context {
    experiments: Api<typeof experiments>
  }
}
