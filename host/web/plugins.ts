// The plugins of one workspace as the web app shows and changes them.
import { fiberStateNames, type Fiber } from '../../kernel/index.ts'
import { grantsOf, isThirdParty, type Policy, type Principal } from '../../policies/index.ts'
import { permissions } from '../../sdk/contracts/permissions.ts'
import type { PluginReport, PluginView } from '../../sdk/contracts/web-app-views.ts'
import { UserError } from '../errors.ts'
import type { Harness } from '../harness.ts'
import { everyFiber, inspect, type FiberView } from '../inspect/index.ts'
import type { Entry } from '../loader/index.ts'
import { mountOf } from '../plugins/cell-plugin.ts'
import { GrantStore } from '../policy/index.ts'
import type { LiveSession } from '../services/sessions/index.ts'
import { auditPage } from './audit.ts'

type Action = PluginView['actions'][number]

const denialsRead = 1000
const denialsShown = 5
/** Stands for "no session" to `inspect`, which would otherwise report them all. */
const nobody = { id: '' }

export class PluginBoard {
  readonly #harness: Harness
  readonly #session: LiveSession | undefined

  constructor(harness: Harness, session: LiveSession | undefined) {
    this.#harness = harness
    this.#session = session
  }

  async report(): Promise<PluginReport> {
    const { core } = this.#harness
    await core.audit.flush()
    const [{ host, sessions, runners }, denials] = await Promise.all([
      inspect(this.#harness, this.#session ?? nobody),
      auditPage(core.home, { type: 'denial', limit: denialsRead }),
    ])
    const rows = everyFiber([...host, ...sessions.flatMap((each) => each.rows)]).filter(isPlugin)
    const owners = new Map(rows.flatMap((row) => everyFiber([row]).map(({ uid }) => [uid, row.id])))
    const plugins = rows.map((row): PluginView => {
      // A provider that works in the sandbox has its cell one level down.
      const { cell, bindings } = everyFiber([row]).find((view) => view.cell) ?? row
      const principal = this.#principalOf(row.id)
      const { kind, name, digest } = principal ?? {}
      return {
        ...{ key: row.id, id: row.id, plugin: row.plugin, state: row.state, provides: row.provides },
        principal: principal && { kind: kind!, name: name!, digest },
        problem: row.error ?? row.waiting?.message,
        runner: cell?.runner,
        cell: cell && { kind: cell.kind, cpuMs: cell.cpuMs, heapBytes: cell.heapBytes },
        uses: Object.entries(bindings).map(([service, { uid }]) => ({
          service,
          key: uid ? owners.get(uid) : undefined,
        })),
        grants: principal ? grantsIn(core.policy, principal) : [],
        denials: denials.rows.filter((each) => each.principal === `${kind} ${name}`).slice(0, denialsShown),
        actions: this.#actionsOf(row.id),
      }
    })
    return { plugins, runners: runners.map(({ name, memoryBytes }) => ({ name, memoryBytes })) }
  }

  /** `setDisabled` writes the choice down, and resolves when it has been applied. */
  async change(id: string, action: Action, setDisabled: (disabled: boolean) => Promise<void>): Promise<void> {
    if (!this.#actionsOf(id).includes(action)) throw new UserError(`You cannot ${action} ${id} now.`)
    const { core } = this.#harness
    if (action === 'restart') return void (await this.#entry(id)!.fiber!.restart())
    if (action === 'revoke') {
      const principal = this.#principalOf(id)!
      await new GrantStore(core.home).remove((grant) => grant.digest === principal.digest)
      core.audit.record({ type: 'grant', principal, revoked: 'every stored grant' })
      return core.livePolicy.refresh()
    }
    await setDisabled(action === 'disable')
    const { row, state } = this.#entry(id) ?? {}
    if (row && (state === 'disabled') !== (action === 'disable')) {
      throw new UserError(`${row.setBy.disabled?.position ?? 'Another file'} has the last word. Change it there.`)
    }
  }

  #entry(id: string): Entry | undefined {
    const { host, sessions } = this.#harness.compositions
    const all = (entries: Entry[]): Entry[] => entries.flatMap((entry) => [entry, ...all(entry.children)])
    const preset = this.#session && sessions.get(this.#session)
    return all([...(preset?.entries() ?? []), ...host.entries()]).find(({ row }) => row.id === id)
  }

  #principalOf(id: string): Principal | undefined {
    const find = (fiber: Fiber): Principal | undefined =>
      mountOf(fiber)?.cell.owner.authority.principal ?? fiber.children.map(find).find(Boolean)
    const fiber = this.#entry(id)?.fiber
    return fiber && find(fiber)
  }

  #actionsOf(id: string): Action[] {
    const entry = this.#entry(id)
    if (!entry) return []
    if (entry.state === 'disabled') return ['enable']
    const principal = this.#principalOf(id)
    const stored = principal && isThirdParty(principal.kind) ? new GrantStore(this.#harness.core.home).list() : []
    const possible = {
      restart: entry.fiber !== undefined && fiberStateNames[entry.fiber.state] !== 'pending',
      disable: !entry.row.required && entry.row.insertedBy.layer.file !== '',
      revoke: stored.some(({ digest }) => digest === principal?.digest),
    }
    return (Object.keys(possible) as (keyof typeof possible)[]).filter((action) => possible[action])
  }
}

function isPlugin({ kind }: FiberView): boolean {
  return kind === 'row'
}

function grantsIn(policy: Policy, principal: Principal): PluginView['grants'] {
  const held = grantsOf(policy, principal)
  const outside = (name: string, words: string): PluginView['grants'][number] => ({ name, words, level: 'named' })
  return [
    ...held.permissions.map((name) => ({ name, ...permissions[name] })),
    ...held.hosts.map((host) => outside('host', `connect to ${host}`)),
    ...held.paths.map(({ path, write }) => outside('path', `${write ? 'write' : 'read'} ${path}`)),
    ...held.secrets.map(({ name }) => outside('secret', `use the secret ${name}`)),
  ]
}
