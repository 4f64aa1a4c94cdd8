// What the web app's server may ask of the supervisor. Whoever holds these acts as the user, in every workspace, so
// the services exist only beside the server's own row, and their permission is granted only by name.
import { Type, type Static, type TObject, type TProperties, type TSchema, type TUnsafe } from '@sinclair/typebox'
import { Count, Json, method, Name, Nothing, OneOf, Signal, type Api, type Method } from './define.ts'
import type { CommandDescriptor } from './commands.ts'
import type { ModelRequest } from './llm.ts'
import { ResultBlock } from './messages.ts'
import type { SettingsDescriptor } from './settings.ts'
import { UserAnswer } from './user-questions.ts'
import { Keys, terminalSize } from './user-terminal.ts'
import type * as View from './web-app-views.ts'
import { ResponsePart, RouteRequest, ServerAddress } from './web-server.ts'

/** What the supervisor sends needs a type but no check. */
function Data<T>(): TUnsafe<T> {
  return Type.Unsafe({})
}

type Operation<P extends TProperties, R extends TSchema, M extends 'async' | 'stream'> = Method<
  [TObject<P>, typeof Signal],
  R,
  M
>

/** Each takes one record, and a signal that aborts when the tab has lost interest. */
function call<P extends TProperties, R extends TSchema = typeof Nothing>(
  fields: P,
  returns?: R,
): Operation<P, NoInfer<R>, 'async'> {
  return method('async', 'app:operate', [Type.Object(fields), Signal], returns, { patient: true })
}

function stream<P extends TProperties, R extends TSchema>(fields: P, item: R): Operation<P, NoInfer<R>, 'stream'> {
  return method('stream', 'app:operate', [Type.Object(fields), Signal], item, { patient: true })
}

const Text = Type.String({ maxLength: 4096 })
const MaybeText = Type.Optional(Text)
const session = Name

/** A workspace under a policy. Without one, the policy is the user's own. */
export const Place = Type.Object({ workspace: Text, policy: Type.Optional(Name) })
export type Place = Static<typeof Place>

/** With a session that is open, its preset's plugins are included. */
const site = { ...Place.properties, session: Type.Optional(session) }

export const ProviderChoice = Type.Object({
  kind: OneOf('deepseek', 'openai', 'local'),
  key: MaybeText,
  url: MaybeText,
  model: MaybeText,
})
export type ProviderChoice = Static<typeof ProviderChoice>

export const AuditQuery = Type.Object({
  type: Type.Optional(Name),
  text: MaybeText,
  limit: Type.Integer({ minimum: 1, maximum: 5000 }),
})
export type AuditQuery = Static<typeof AuditQuery>

/** The server passes these on from any tab that has shown the token. */
export const webApp = {
  welcome: call({}, Data<View.Welcome>()),
  /** The latest state, whenever it has changed. A slow reader skips some. */
  overview: stream({}, Data<View.Overview>()),
  folders: call({ path: MaybeText }, Data<View.Folder>()),
  /** Starts the place's plugins and proves its sandbox. */
  prepare: call(Place.properties, Data<View.Readiness>()),
  setProvider: call(ProviderChoice.properties),
  demo: call({}, Name),

  create: call({ ...Place.properties, preset: Name, model: MaybeText }, Name),
  /** A slash command runs at once. Anything else waits for the open turn's end, or with `steer` for its next step. */
  send: call({ session, content: Type.Array(ResultBlock, { minItems: 1, maxItems: 20 }), steer: Type.Boolean() }),
  unqueue: call({ session, id: Name, steer: Type.Boolean() }),
  stop: call({ session }),
  /** An empty policy is the user's own. */
  configure: call({ session, title: MaybeText, model: MaybeText, policy: MaybeText }),
  fork: call({ session, turn: Type.Optional(Count) }, Name),
  remove: call({ session }),
  commands: call({ session }, Data<CommandDescriptor[]>()),
  answer: call({
    id: Name,
    choice: Type.Optional(OneOf('once', 'session', 'always', 'rejected')),
    answers: Type.Optional(Type.Array(UserAnswer, { maxItems: 10 })),
  }),

  /** A session's log from this `seq` on, and then whatever is added to it. */
  follow: stream({ session, from: Count }, Data<View.LogPage>()),
  /** The request that this `request/sent` event stands for. */
  request: call({ session, seq: Count }, Data<ModelRequest>()),
  search: call({ text: Type.String({ minLength: 1, maxLength: 200 }) }, Data<View.SearchHit[]>()),
  export: stream({ session, format: OneOf('markdown', 'jsonl') }, Type.String()),

  /** What a new shell in the session's sandbox prints. The tab chooses its `id`. */
  terminal: stream({ session, id: Name, ...terminalSize }, Type.String()),
  typeInTerminal: call({ session, id: Name, keys: Keys }),
  resizeTerminal: call({ session, id: Name, ...terminalSize }),
  /** The panel's page. */
  panel: call({ session, panel: Name }, Type.String()),
  panelMessage: call({ session, panel: Name, message: Json }, Type.Optional(Json)),

  plugins: call(site, Data<View.PluginReport>()),
  changePlugin: call({ ...site, key: Text, action: OneOf('disable', 'enable', 'restart', 'revoke', 'uninstall') }),
  settings: call({ ...site, key: Text }, Data<SettingsDescriptor[]>()),
  saveSettings: call({ ...site, key: Text, namespace: Name, revision: Count, edits: Type.Array(Json) }),
  /** Fetches a package and tries it. Gives the `id` for the next two, which lasts until the stream is left. */
  proposePlugin: stream({ source: Text, allowScripts: Type.Boolean() }, Name),
  pluginSheet: call({ id: Name, grants: Type.Array(Text) }, Data<View.SheetView>()),
  installPlugin: call({ id: Name, grants: Type.Array(Text) }),

  audit: call(AuditQuery.properties, Data<View.AuditPage>()),
  verifyAudit: call({}, Data<{ ok: boolean; records: number; problem?: string }>()),
}
export type WebApp = Api<typeof webApp>

/** These are the server's alone. */
export const webHost = {
  setup: method('async', 'app:operate', [], Data<View.ServerSetup>()),
  listening: method('async', 'app:operate', [ServerAddress]),
  /** As `webServer.dispatch`, in the workspace whose plugins have the route. */
  route: method('stream', 'app:operate', [RouteRequest], ResponsePart, { patient: true }),
}
export type WebHost = Api<typeof webHost>

declare module '../../kernel/index.ts' {
  interface Context {
    webApp: WebApp
    webHost: WebHost
  }
}
