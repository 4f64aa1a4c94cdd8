/**
 * The services of DSH's own that Cordon may lack. A plugin that injects a missing one still starts, since it often needs
 * it only for its browser half or for one tool of several, and is told the service's name when it uses it.
 */
export const dshServices: readonly string[] = `agentLoop agentTeams apiProxy appExit authorization clientModules
  cmdlineArgs codeRuntime compaction cordisInspect directoryPicker dynamicCordisRunner fileReferences goals hmr
  invariants messageFeedback pluginInventory remote sandbox sessionProjectionCache
  sessionReferenceResolver sessionTelemetry sessionTitle shellEnv slots spillStore tokenMeter toolResultPruner typert
  typertGateway webStartup workflowEngine`.split(/\s+/)
