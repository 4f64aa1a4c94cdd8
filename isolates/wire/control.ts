// The wire's own contracts: how the supervisor drives runners, cells and mountings, and what each may ask in return.
import { Type, type Static } from '@sinclair/typebox'
import {
  Bytes,
  Callback,
  Count,
  Json,
  JsonObject,
  method,
  Name,
  OneOf,
  Signal,
  StreamCallback,
} from '../../sdk/contracts/define.ts'
import { fixedLimits } from '../../sdk/limits.ts'

const Text = Type.String()
const Names = Type.Array(Name, { maxItems: 1000 })
const Strings = Type.Record(Text, Text)
const patient = { patient: true }

/** A built-in is a `file` in the build; other code comes as text. */
export const CellSpec = Type.Object({
  id: Count,
  kind: OneOf('isolate', 'worker'),
  file: Type.Optional(Text),
  code: Type.Optional(Text),
  /** An isolate with no kernel, which starts sooner. It runs one program in place of a plugin. */
  isProgram: Type.Optional(Type.Boolean()),
  memoryMb: Count,
  frameBytes: Count,
  timers: Count,
  /** For a worker. */
  env: Type.Optional(Strings),
  /** Gives a worker, and the programs that it starts, a proxy to the egress gate. */
  proxied: Type.Optional(Type.Boolean()),
})
export type CellSpec = Static<typeof CellSpec>

export const CellUsage = Type.Object({
  cell: Count,
  cpuMs: Type.Number(),
  /** Also counts the time spent in calls that block. */
  busyMs: Type.Number(),
  heapBytes: Type.Number(),
})
export type CellUsage = Static<typeof CellUsage>

export const Description = Type.Object({
  name: Type.Optional(Name),
  inject: Names,
  provide: Names,
  /** Services of DSH's that it injects and Cordon lacks. */
  unsupported: Type.Optional(Names),
})
export type Description = Static<typeof Description>

/** A service as one plugin may see it. `methods` lists those of a service that has no contract. */
export const Offer = Type.Object({ name: Name, methods: Type.Optional(Names), denial: Type.Optional(Text) })
export type Offer = Static<typeof Offer>

export const MountSpec = Type.Object({
  config: Type.Optional(Json),
  /** Whether the config may have keys that the plugin's schema does not know. */
  isLenient: Type.Optional(Type.Boolean()),
  /** Whether it counts as started if its `apply` ends at something that Cordon lacks. */
  mayStartInPart: Type.Optional(Type.Boolean()),
  offers: Type.Array(Offer),
  /** Whether events that no contract lists may leave the cell. */
  sharesEvents: Type.Boolean(),
  baseUrl: Type.Optional(Text),
  /** The name that is stamped on a third party's messages. */
  author: Type.Optional(Text),
})
export type MountSpec = Static<typeof MountSpec>

/** The fibers inside a cell, each after its parent. */
export const FiberReport = Type.Object({
  depth: Count,
  name: Text,
  state: Text,
  error: Type.Optional(Text),
  missing: Names,
  /** The provider of each service, or an empty text for one outside the cell. */
  bindings: Strings,
  provides: Type.Array(Text),
  effects: Type.Array(Text),
})
export type FiberReport = Static<typeof FiberReport>

export const ListenOptions = Type.Object({ prepend: Type.Optional(Type.Boolean()), except: Type.Optional(Names) })
export type ListenOptions = Static<typeof ListenOptions>

/** With an `id` the cell's own listeners take part, and are given it. `realm` keeps the event in that service's realm. */
export const CustomDispatch = Type.Object({ id: Type.Optional(Count), realm: Type.Optional(Name) })
export type CustomDispatch = Static<typeof CustomDispatch>

/** What a worker says of itself: Node's message for a path that failed, or the name of a program that it starts. */
export const Attempt = Type.Object({
  kind: OneOf('file', 'program'),
  text: Type.String({ maxLength: fixedLimits.attemptCharacters }),
})
export type Attempt = Static<typeof Attempt>

const Headers = Type.Unsafe<[string, string][]>(Type.Array(Type.Array(Text, { minItems: 2, maxItems: 2 })))
const FetchRequest = Type.Object({ url: Text, method: Text, headers: Headers, body: Type.Optional(Text) })
/** The first part is the head, and the rest are the body. */
const FetchPart = Type.Object({
  head: Type.Optional(Type.Object({ status: Count, statusText: Text, url: Text, headers: Headers })),
  data: Type.Optional(Bytes),
})

const Values = Type.Array(Json)
const Answer = Type.Optional(Json)
const Next = Type.Optional(Callback([], Answer, patient))

export const control = {
  runner: {
    startCell: method('notify', 'basic', [CellSpec]),
    stopCell: method('notify', 'basic', [Count]),
    functionOf: method('async', 'basic', [Text], Text),
    usage: method('async', 'basic', [], Type.Array(CellUsage)),
  },
  runnerHost: {
    cellEnded: method('notify', 'basic', [Count, Text]),
    /** The first item is empty, and says that the connection is open. */
    tunnel: method('stream', 'basic', [Text, Count, StreamCallback([], Bytes)], Bytes, patient),
  },
  cell: {
    describe: method('async', 'basic', [], Description, patient),
    configForm: method('async', 'basic', [Type.Optional(Json)], Type.Optional(JsonObject)),
    ping: method('async', 'basic', [Text], Text, patient),
    evaluate: method('async', 'basic', [Type.Array(Text), Json], Type.Array(Type.Object({ value: Answer }))),
  },
  /** What a program's cell serves, besides `ping`. */
  program: {
    run: method('async', 'basic', [Text, Callback([Name, Json], Answer, patient)], Answer, patient),
  },
  cellHost: {
    log: method('notify', 'basic', [OneOf('debug', 'info', 'warn', 'error'), Text]),
    attempt: method('notify', 'basic', [Attempt]),
    crash: method('notify', 'basic', [Text]),
    fetch: method('stream', 'basic', [FetchRequest, Signal], FetchPart, patient),
  },
  mount: {
    start: method('async', 'basic', [MountSpec], Type.Object({ unknownKey: Type.Optional(Names) }), patient),
    stop: method('async', 'basic', [], undefined, patient),
    /** Answers when the fibers that waited for the service have loaded. */
    offer: method('async', 'basic', [Offer]),
    /** Answers when the cell's users of the service have finished with it. */
    withdraw: method('async', 'basic', [Name], undefined, patient),
    /** A caller of one of the cell's services has unloaded. */
    release: method('notify', 'basic', [Name, Count]),
    revoke: method('notify', 'basic', [Count]),
    /** Whether an event that the cell has dispatched has any listener. While it has none, the cell keeps it to itself. */
    setHeard: method('notify', 'basic', [Name, Type.Boolean()]),
    inspect: method('async', 'basic', [], Type.Array(FiberReport)),
  },
  mountHost: {
    /** Gives the service as it is now, and from then on `offer` and `withdraw` follow it. */
    watch: method('sync', 'basic', [Name], Type.Optional(Offer)),
    provide: method('sync', 'basic', [Name, Names]),
    withdraw: method('async', 'basic', [Name], undefined, patient),
    /** A fiber that has called the service has unloaded. */
    release: method('notify', 'basic', [Name, Count]),
    fail: method('notify', 'basic', [Text]),
    listen: method('register', 'basic', [Name, Callback([Values, Next, Type.Optional(Count)], Answer), ListenOptions]),
    isHeardElsewhere: method('sync', 'basic', [Name, CustomDispatch], Type.Boolean()),
    dispatch: method(
      'async',
      'basic',
      [OneOf('emit', 'parallel', 'serial', 'waterfall'), Name, Values, Next, CustomDispatch],
      Answer,
      patient,
    ),
  },
  /** Any method of a service that has no contract: its arguments, the caller's intercept configs and its number. */
  custom: { call: method('async', 'basic', [Values, Values, Count], Answer, patient) },
}

export type Control = typeof control
