// DSH's services that describe where a plugin runs. In Cordon the user decides all of it, so they can only be read.
import { Type, type Static } from '@sinclair/typebox'
import { method, Name, type Api } from './define.ts'
import { Route } from './llm.ts'
import { SandboxPolicy } from './subprocess.ts'

export const Workspace = Type.Object({
  id: Name,
  path: Type.String(),
  title: Type.String(),
  createdAt: Type.String(),
  updatedAt: Type.String(),
  sessionIds: Type.Array(Name),
})
export type Workspace = Static<typeof Workspace>

export const workspaceRegistry = {
  /** The one workspace, with those of its sessions that the plugin may see. */
  list: method('sync', 'agents:list', [], Type.Array(Workspace)),
}

export const sandboxPolicy = { resolve: method('sync', 'agents:list', [], SandboxPolicy) }

export const agentDefaultModel = {
  /** The model of the latest open session, if there is one. */
  currentSelection: method('sync', 'llm:stream', [], Type.Optional(Route)),
}

export const agentPresets = {
  /** The default preset, or the named one if it exists. */
  find: method('sync', 'basic', [Type.Optional(Name)], Type.Object({ id: Name })),
}

declare module '../../kernel/index.ts' {
  interface Context {
    workspaceRegistry: Api<typeof workspaceRegistry>
    sandboxPolicy: Api<typeof sandboxPolicy>
    agentDefaultModel: Api<typeof agentDefaultModel>
    agentPresets: Api<typeof agentPresets>
  }
}
