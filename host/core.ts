// What the whole supervisor shares: where it works, its policy, and the things that enforce that policy.
import { mkdirSync } from 'node:fs'
import { resolve } from 'node:path'
import { Approvals, type Answerer } from './approvals/index.ts'
import { AuditLog } from './audit/index.ts'
import { EgressGate, egressRules, type EgressOptions } from './egress/index.ts'
import { fileError } from './files/private-file.ts'
import { cordonHome } from './paths.ts'
import { GrantStore, holdingInWorkspace, LivePolicy, loadPolicy, type LoadedPolicy } from './policy/index.ts'
import { checkWorkspace, chooseBackend, type SandboxBackend } from './sandbox/index.ts'
import { Credentials } from './secrets/index.ts'
import { oneLine } from './terminal-text.ts'

export interface CoreOptions {
  workspace: string
  env: NodeJS.ProcessEnv
  /** The name of a shipped policy, or a file. */
  policy?: string
  allowHosts?: readonly string[]
  /** As in mcp.json. */
  mcpServers?: Record<string, object>
  sandbox?: string
  image?: string
  /** Without one, whatever needs approval is refused at once. */
  answerer?: Answerer
  /** Takes one line for the user: a warning, or progress of Cordon's own. */
  notify(line: string): void
  /** In place of DNS, for the egress gate. */
  resolveHost?: EgressOptions['resolve']
}

export interface Core {
  readonly home: string
  readonly workspace: string
  readonly env: NodeJS.ProcessEnv
  /** The policy in force now. */
  readonly policy: LoadedPolicy
  /** Call its `refresh` after changing the stored grants. The cells that are affected start again. */
  readonly livePolicy: LivePolicy
  readonly credentials: Credentials
  readonly audit: AuditLog
  readonly approvals: Approvals
  readonly gate: EgressGate
  /** Rejects with exit code 4 when no sandbox works. */
  backend(): Promise<SandboxBackend>
  /** The text may be untrusted: it is shown as one line, without secrets. */
  notify(text: string): void
}

export async function openCore(options: CoreOptions): Promise<Core> {
  const { env, allowHosts, mcpServers, answerer, image } = options
  const home = cordonHome(env)
  const workspace = checkWorkspace(resolve(options.workspace), home, env)
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 })
  } catch (cause) {
    throw fileError(home, 'written', cause)
  }
  const loaded = await loadPolicy({ flag: options.policy, allowHosts, mcpServers, home, workspace, env })
  const policy = holdingInWorkspace(loaded, workspace)
  const credentials = new Credentials(home, env)
  const { redactor } = credentials
  const audit = new AuditLog(home, redactor.users)
  const notify = (text: string): void => options.notify(oneLine(redactor.text(text)))
  const grants = new GrantStore(home)
  const livePolicy = new LivePolicy(policy, grants, notify)
  const freshPolicy = (): LoadedPolicy => (livePolicy.refresh(), livePolicy.current)
  const approvals = new Approvals({ policy: freshPolicy, grants, audit, answerer })
  const rules = egressRules(freshPolicy, approvals, redactor.users)
  const gate = new EgressGate({ ...rules, env, audit, resolve: options.resolveHost })

  const choice = { workspace, home, env, image, requested: options.sandbox, required: policy.require, progress: notify }
  let chosen: Promise<SandboxBackend> | undefined
  const backend = (): Promise<SandboxBackend> => (chosen ??= chooseBackend(choice))
  return {
    ...{ home, workspace, env, livePolicy, credentials, audit, approvals, gate, backend, notify },
    get policy() {
      return livePolicy.current
    },
  }
}
