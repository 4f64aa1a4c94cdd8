/**
 * The services of DSH's own that Cordon may lack. A plugin that injects a missing one still starts, since it often needs
 * it only for its browser half or for one tool of several, and is told the service's name when it uses it.
 */
export const dshServices: readonly string[] = `agentDefaultModel agentLoop agentPresets agentTeams apiProxy attachments
  authorization clientModules codeRuntime compaction connection cordisInspect directoryPicker fileReferences goals hmr
  invariants jobs loader lsp messageFeedback permissionPresets pluginInventory sandbox sandboxPolicy sessionPersistence
  sessionProjectionCache sessionQuery sessionReferenceResolver sessionTelemetry sessionTitle shellEnv slots spillStore
  terminals tokenMeter toolResultPruner typert typertGateway webRuntime workflowEngine workspaceRegistry`.split(/\s+/)
