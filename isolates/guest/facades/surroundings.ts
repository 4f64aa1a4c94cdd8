import type { Api } from '../../../sdk/contracts/define.ts'
import type { Session } from '../../../sdk/contracts/sessions.ts'
import type { SandboxPolicy } from '../../../sdk/contracts/subprocess.ts'
import type { agentPresets, sandboxPolicy, Workspace, workspaceRegistry } from '../../../sdk/contracts/surroundings.ts'
import { failing, notSupported } from '../unsupported.ts'

type Registry = Api<typeof workspaceRegistry>
type Policy = Api<typeof sandboxPolicy>
type Presets = Api<typeof agentPresets>

function list(remote: Registry): Workspace[] {
  return remote.list().map((workspace) => ({
    ...workspace,
    ...failing('workspace', 'setTitle', 'insertSessionBefore', 'detachSession'),
    status: async () => 'ok',
    // Every session belongs to it from the start.
    attachSession: async () => {},
  }))
}

async function resolveByPath(remote: Registry, path: string): Promise<Workspace | undefined> {
  return list(remote).find((workspace) => workspace.path === path.replace(/(?<=.)\/+$/, ''))
}

export const workspaceRegistryFacade = {
  ...failing('workspaceRegistry', 'delete', 'insertBefore', 'archiveSession'),
  ...{ list, resolveByPath },
  get: (remote: Registry, id: string): Workspace | undefined => list(remote).find((each) => each.id === id),
  create: async (remote: Registry, path: string): Promise<Workspace> =>
    (await resolveByPath(remote, path)) ?? failing('workspaceRegistry', 'create').create(),
  archivedSessionIds: { get: (): string[] => [] },
}

export const sandboxPolicyFacade = {
  resolve(remote: Policy, { session, mode }: { session?: Session; mode?: SandboxPolicy['mode'] } = {}): object {
    return { ...remote.resolve(), ...(mode && { mode }), ...(session && { sessionId: session.id }) }
  },
  overrideOf: (): undefined => undefined,
  defaultMode: { get: (remote: Policy): string => remote.resolve().mode },
  workspaceRoot: { get: (remote: Policy): unknown => remote.resolve().workspaceRoot },
}

function currentPreset(remote: Policy): string {
  return remote.resolve().mode
}

function checked(remote: Policy, method: string, name: string): string {
  if (name === currentPreset(remote)) return name
  throw notSupported(`permissionPresets.${method} of a mode other than ${currentPreset(remote)}`)
}

/** The user's policy is the one preset, and goes by the name of its sandbox's mode. */
export const permissionPresetsFacade = {
  current: currentPreset,
  defaultPreset: { get: currentPreset },
  names: { get: (remote: Policy): string[] => [currentPreset(remote)] },
  optionOf: (remote: Policy, name: string): object => ({ value: checked(remote, 'optionOf', name), name }),
  resolve: (remote: Policy, name: string): object => ({ sandbox: checked(remote, 'resolve', name), name }),
  set: (remote: Policy, _session: Session, name: string): void => void checked(remote, 'set', name),
}

export const agentDefaultModelFacade = failing('agentDefaultModel', 'saveSelection')

export const agentPresetsFacade = {
  ...failing('agentPresets', 'list', 'read', 'copy', 'remove', 'recompose', 'composeFrom', 'composedPreset'),
  defaultId: { get: (remote: Presets): string => remote.find().id },
  resolve: async (remote: Presets, id?: string): Promise<object> => remote.find(id),
  /** An agent has its preset from the moment it is created, so there is nothing left to mount. */
  mount: async (remote: Presets, _agentContext: unknown, id?: string): Promise<object> => remote.find(id),
}
