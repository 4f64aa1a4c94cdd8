// A facade gives a service the interface that plugins expect, where that differs from what crosses the wire. Each
// method takes the contract's methods first, then the plugin's arguments. `this.ctx` is the caller's context.
// A member of the form `{ get }` is a property.
import { agentsFacade } from './agents.ts'
import { attachmentsFacade } from './attachments.ts'
import { connectionFacade } from './connection.ts'
import { fsFacade } from './fs.ts'
import { jobsFacade } from './jobs.ts'
import { commandsFacade, credentialsFacade, planModeFacade } from './lacking.ts'
import { llmFacade } from './llm.ts'
import { loaderFacade } from './loader.ts'
import { sessionPersistenceFacade } from './session-persistence.ts'
import { sessionProjectionsFacade } from './session-projections.ts'
import { sessionQueryFacade } from './session-query.ts'
import { sessionsFacade } from './session.ts'
import { settingsFacade } from './settings.ts'
import { shellFacade } from './shell.ts'
import { skillsFacade } from './skills.ts'
import { storageDomainFacade } from './storage-domain.ts'
import { storageFacade } from './storage.ts'
import { subagentsFacade } from './subagents.ts'
import { subprocessFacade } from './subprocess.ts'
import { agentDefaultModelFacade, agentPresetsFacade } from './surroundings.ts'
import { permissionPresetsFacade, sandboxPolicyFacade, workspaceRegistryFacade } from './surroundings.ts'
import { systemPromptFacade } from './system-prompt.ts'
import { toolsFacade } from './tools.ts'
import { webRuntimeFacade, webServerFacade } from './web-server.ts'

export const facades: Record<string, Record<string, unknown>> = {
  agentDefaultModel: agentDefaultModelFacade,
  agentPresets: agentPresetsFacade,
  agents: agentsFacade,
  attachments: attachmentsFacade,
  commands: commandsFacade,
  connection: connectionFacade,
  credentials: credentialsFacade,
  fs: fsFacade,
  jobs: jobsFacade,
  llm: llmFacade,
  loader: loaderFacade,
  permissionPresets: permissionPresetsFacade,
  planMode: planModeFacade,
  sandboxPolicy: sandboxPolicyFacade,
  sessionPersistence: sessionPersistenceFacade,
  sessionProjections: sessionProjectionsFacade,
  sessionQuery: sessionQueryFacade,
  sessions: sessionsFacade,
  settings: settingsFacade,
  shell: shellFacade,
  skills: skillsFacade,
  storage: storageFacade,
  storageDomain: storageDomainFacade,
  subagents: subagentsFacade,
  subprocess: subprocessFacade,
  systemPrompt: systemPromptFacade,
  tools: toolsFacade,
  webRuntime: webRuntimeFacade,
  webServer: webServerFacade,
  workspaceRegistry: workspaceRegistryFacade,
}
