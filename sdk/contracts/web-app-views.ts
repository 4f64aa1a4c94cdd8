// What the web app is told. Most of the text in here comes from a model, a file or a plugin, and is untrusted.
import type { SessionEvent } from './sessions.ts'
import type { UserQuestion } from './user-questions.ts'

export interface ServerSetup {
  host: string
  port: number
  token: string
  /** Names beside the loopback ones by which a browser may reach the server. */
  trustedHosts: string[]
  /** The folder of the built client. */
  assets: string
}

export interface Welcome {
  /** Absent when the server was started in a folder that cannot be one. */
  workspace?: string
  workspaceProblem?: string
  preset: string
  model?: string
  presets: { id: string; name: string; description?: string }[]
  /** The ones that a session may choose in place of the user's own. None, when the server was given one. */
  policies: string[]
}

export interface Readiness {
  /** The real path. */
  workspace: string
  policy?: string
  sandbox?: string
  guarantees: string[]
  /** Each is `provider/model`, the default first. */
  models: string[]
  problem?: { about: 'workspace' | 'sandbox' | 'plugins' | 'model'; message: string }
}

export interface Folder {
  path: string
  parent?: string
  folders: string[]
}

export interface PanelSummary {
  id: string
  title: string
  owner: string
}

export interface SessionSummary {
  id: string
  title: string
  workspace: string
  preset: string
  policy?: string
  model?: string
  updatedAt: number
  /** `stored` is not open in this server. */
  status: 'stored' | 'idle' | 'running'
  hasSandbox?: boolean
  /** Its commands run with all of the user's rights. */
  isUnconfined?: boolean
  panels?: PanelSummary[]
  /** The rows that it has to do without. */
  failed?: string[]
  /** A `steer` has been handed to the agent, which has yet to read it. */
  queue: { id: string; text: string; steer: boolean }[]
}

export interface ApprovalPrompt {
  kind: 'approval'
  principal: { kind: string; name: string; digest?: string }
  summary: string
  /** The capability as a policy would write it. */
  rule: string
  preview?: string
  reason?: string
  note?: string
  /** The source of the generated plugin that asks. */
  code?: string
  warning?: string
  choices: readonly ('once' | 'session' | 'always' | 'rejected')[]
}

export interface QuestionPrompt {
  kind: 'question'
  questions: UserQuestion[]
  askedBy?: string
}

/** `session` is the topmost one, for a subagent's. Without it, a plugin asks on its own account. */
export type Prompt = { id: string; session?: string } & (ApprovalPrompt | QuestionPrompt)

export interface Overview {
  sessions: SessionSummary[]
  prompts: Prompt[]
  /** The latest of Cordon's own warnings. */
  notices: { id: string; time: number; text: string }[]
}

export interface LogPage {
  /** Of a finished reply, only the first and last `assistant/chunk` are here. */
  events: SessionEvent[]
  /** The `from` with which to go on. */
  next: number
  isCaughtUp: boolean
}

export interface SearchHit {
  session: string
  title: string
  excerpt: string
}

export interface PluginView {
  /** Names it to `changePlugin`. */
  key: string
  id: string
  plugin?: string
  principal?: { kind: string; name: string; digest?: string }
  state: string
  /** Why it failed or waits. */
  problem?: string
  runner?: string
  cell?: { kind: string; cpuMs?: number; heapBytes?: number }
  /** `key` is absent where the supervisor provides the service. */
  uses: { service: string; key?: string }[]
  provides: string[]
  grants: { name: string; words: string; level: string }[]
  denials: AuditRow[]
  actions: ('disable' | 'enable' | 'restart' | 'revoke' | 'uninstall')[]
}

export interface PluginReport {
  plugins: PluginView[]
  runners: { name: string; memoryBytes?: number }[]
}

export interface SheetView {
  title: string
  source: string
  sections: { title: string; items: string[] }[]
  /** What the package gets only if the user names it. */
  choices: { grant: string; words: string; note?: string }[]
}

export interface AuditRow {
  seq: number
  time: string
  type: string
  principal: string
  session?: string
  count?: number
  summary: string
  detail: Record<string, unknown>
}

export interface AuditPage {
  /** The newest first. */
  rows: AuditRow[]
  matches: number
  types: readonly string[]
}
