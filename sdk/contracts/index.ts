// Everything that a cell can name. What is not listed here does not exist for it.
import { agentEvents, agentObject, agents } from './agents.ts'
import { approval, approvalEvents } from './approval.ts'
import { attachments } from './attachments.ts'
import { commandLine } from './command-line.ts'
import { commands } from './commands.ts'
import { credentialEvents, credentials } from './credentials.ts'
import type { EventContract, Methods, ObjectContract } from './define.ts'
import { experiments } from './experiments.ts'
import { fs, fsEvents } from './fs.ts'
import { jobs } from './jobs.ts'
import { llm, llmEvents } from './llm.ts'
import { loader } from './loader.ts'
import { panels } from './panels.ts'
import { planMode, planModeEvents } from './plan-mode.ts'
import { lsp } from './lsp.ts'
import { programs } from './programs.ts'
import { sessionProjections } from './session-projections.ts'
import { sessionQuery } from './session-query.ts'
import { sessionEvents, sessionObject, sessions } from './sessions.ts'
import { settings } from './settings.ts'
import { shell } from './shell.ts'
import { skillEvents, skills } from './skills.ts'
import { storage } from './storage.ts'
import { subagentEvents, subagents } from './subagents.ts'
import { subprocess } from './subprocess.ts'
import { agentDefaultModel, agentPresets, sandboxPolicy, workspaceRegistry } from './surroundings.ts'
import { systemPrompt, systemPromptEvents } from './system-prompt.ts'
import { telemetryEvents } from './telemetry.ts'
import { terminals } from './terminals.ts'
import { toolEvents, tools } from './tools.ts'
import { userFiles } from './user-files.ts'
import { userQuestions } from './user-questions.ts'
import { userTerminal } from './user-terminal.ts'
import { web, webEvents } from './web.ts'
import { webApp, webHost } from './web-app.ts'
import { connection, webRuntime, webServer } from './web-server.ts'

export const serviceContracts: Record<string, Methods> = {
  agentDefaultModel,
  agentPresets,
  agents,
  approval,
  attachments,
  commandLine,
  commands,
  connection,
  credentials,
  experiments,
  fs,
  jobs,
  llm,
  loader,
  panels,
  permissionPresets: sandboxPolicy,
  planMode,
  lsp,
  programs,
  sandboxPolicy,
  sessionPersistence: sessionQuery,
  sessionProjections,
  sessionQuery,
  sessions,
  settings,
  shell,
  skills,
  storage,
  storageDomain: storage,
  subagents,
  subprocess,
  systemPrompt,
  terminals,
  tools,
  userFiles,
  userQuestions,
  userTerminal,
  web,
  webApp,
  webHost,
  webRuntime,
  webServer,
  workspaceRegistry,
}

export const objectContracts: Record<string, ObjectContract> = {
  Agent: agentObject,
  Session: sessionObject,
}

export const eventContracts: Record<string, EventContract> = {
  ...agentEvents,
  ...approvalEvents,
  ...credentialEvents,
  ...fsEvents,
  ...llmEvents,
  ...planModeEvents,
  ...sessionEvents,
  ...skillEvents,
  ...subagentEvents,
  ...systemPromptEvents,
  ...telemetryEvents,
  ...toolEvents,
  ...webEvents,
}
