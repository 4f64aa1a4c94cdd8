/** How a permission comes to be held: by every plugin, by consent to a list, or only by being named. */
export type GrantLevel = 'automatic' | 'shown' | 'named'

/** Every method and event in a contract needs one of these. `words` completes "The plugin may ...". */
export const permissions = {
  basic: { level: 'automatic', words: 'log, and keep its own settings and storage' },
  'tools:own': { level: 'automatic', words: 'add its own tools and see their arguments' },
  'agents:list': { level: 'automatic', words: "see agents' ids and folders" },
  'session:annotate': { level: 'automatic', words: 'add its own events to the session log' },

  'prompt:add': { level: 'shown', words: 'add to the system prompt' },
  'conversation:read': { level: 'shown', words: 'read the conversation, tool calls and results included' },
  'tools:guard': { level: 'shown', words: 'deny tool calls or make them need approval' },
  'user:ask': { level: 'shown', words: 'put questions to you' },
  'llm:stream': { level: 'shown', words: 'send its own requests to the model' },
  'llm:provide': { level: 'shown', words: 'add model providers under its own names' },
  'web:provide': { level: 'shown', words: "see and answer the model's web searches and requests for pages" },
  'services:own': { level: 'shown', words: 'offer its own services and events to other plugins' },
  'routes:own': { level: 'shown', words: 'add its own routes to the web app' },
  'panels:own': { level: 'shown', words: 'show its own panels in the web app' },
  'workspace:read': { level: 'shown', words: 'read the workspace' },

  'tools:call': { level: 'named', words: 'call other tools' },
  'code:run': { level: 'named', words: "run a model's code, with the session's tools" },
  shell: { level: 'named', words: "run commands in the session's sandbox" },
  'workspace:write': { level: 'named', words: 'write the workspace' },
  'agents:drive': { level: 'named', words: 'send messages to agents and cancel them' },
  'agents:create': { level: 'named', words: "start sessions and subagents, which use the model's tools" },
  'agents:loop': { level: 'named', words: 'be the agent loop and write the conversation' },
  rewrite: { level: 'named', words: 'rewrite requests, messages and tool results' },
  'prompt:complete': { level: 'named', words: 'replace the whole system prompt' },
  'approvals:answer': { level: 'named', words: 'answer approvals in your place' },
  'sessions:other': { level: 'named', words: 'see sessions other than its own' },
  'jobs:control': { level: 'named', words: "read and stop other plugins' background jobs" },
  'rows:other': { level: 'named', words: 'see which other plugins are mounted' },
  'services:reserved': { level: 'named', words: "replace one of Cordon's own services" },
  'routes:serve': { level: 'named', words: "send requests to every plugin's routes" },
  'app:operate': { level: 'named', words: 'serve the web app, and do all that you can do in it' },
  terminal: { level: 'named', words: 'write to your terminal during a run' },
} as const satisfies Record<string, { level: GrantLevel; words: string }>

export type Permission = keyof typeof permissions
