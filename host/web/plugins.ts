// The plugins of one workspace as the web app shows and changes them.
import type { Fiber } from '../../kernel/index.ts'
import { isThirdParty, type Grants, type Principal } from '../../policies/index.ts'
import { permissions } from '../../sdk/contracts/permissions.ts'
import type { SettingsDescriptor, SettingsForm } from '../../sdk/contracts/settings.ts'
import type { PluginReport, PluginView } from '../../sdk/contracts/web-app-views.ts'
import type { Authority } from '../authority.ts'
import { UserError } from '../errors.ts'
import type { Harness } from '../harness.ts'
import { everyFiber, inspect, type FiberView, type Inspection } from '../inspect/index.ts'
import { withDescendants, type Entry } from '../loader/entries.ts'
import { mountOf } from '../plugins/cell-plugin.ts'
import { GrantStore } from '../policy/index.ts'
import type { LiveSession } from '../services/sessions/index.ts'
import type { Settings } from '../services/settings/index.ts'
import { auditPage } from './audit.ts'
import type { Installs } from './installs.ts'

type Action = PluginView['actions'][number]

const denialsRead = 1000
const denialsShown = 5
/** Stands for "no session" to `inspect`, which would otherwise report them all. */
const nobody = { id: '' }

/** A row, or a plugin that the session's model wrote, which has no entry. */
interface Mounted {
  view: FiberView
  entry?: Entry
  fiber?: Fiber
  principal?: Principal
}

export class PluginBoard {
  readonly #harness: Harness
  readonly #session: LiveSession | undefined
  readonly #installs: Installs

  constructor(harness: Harness, session: LiveSession | undefined, installs: Installs) {
    this.#harness = harness
    this.#session = session
    this.#installs = installs
  }

  async report(): Promise<PluginReport> {
    const { core } = this.#harness
    await core.audit.flush()
    const [{ mounted, runners }, denials] = await Promise.all([
      this.#survey(),
      auditPage(core.home, { type: 'denial', limit: denialsRead }),
    ])
    const owners = new Map([...mounted].flatMap(([key, { view }]) => everyFiber([view]).map(({ uid }) => [uid, key])))
    const plugins = Array.from(mounted, ([key, each]): PluginView => {
      const { view, principal } = each
      // A provider that works in the sandbox has its cell one level down.
      const { cell, bindings } = everyFiber([view]).find((inner) => inner.cell) ?? view
      const who = principal && `${principal.kind} ${principal.name}`
      return {
        ...{ key, id: view.id, plugin: view.plugin, state: view.state, provides: view.provides },
        principal: principal && { kind: principal.kind, name: principal.name, digest: principal.digest },
        problem: view.error ?? view.waiting?.message,
        runner: cell?.runner,
        cell: cell && { kind: cell.kind, cpuMs: cell.cpuMs, heapBytes: cell.heapBytes },
        uses: Object.entries(bindings).map(([service, { uid }]) => ({
          service,
          key: uid ? owners.get(uid) : undefined,
        })),
        grants: grantsIn(each.fiber && authorityOf(each.fiber)?.grants),
        denials: denials.rows.filter((row) => row.principal === who).slice(0, denialsShown),
        actions: this.#actionsOf(each),
      }
    })
    return { plugins, runners: runners.map(({ name, memoryBytes }) => ({ name, memoryBytes })) }
  }

  /** `setDisabled` writes the choice down, and resolves when it has been applied. */
  async change(
    key: string,
    action: Action,
    setDisabled: (id: string, disabled: boolean) => Promise<void>,
  ): Promise<void> {
    const plugin = await this.#find(key)
    const { view, fiber, principal } = plugin
    if (!this.#actionsOf(plugin).includes(action)) throw new UserError(`You cannot ${action} this plugin now.`)
    const installed = plugin.entry?.row.insertedBy.layer.owner
    if (action === 'restart') return void (await fiber!.restart())
    if (action === 'uninstall') return this.#installs.remove(installed!)
    if (action === 'revoke') return installed ? this.#installs.revoke(installed) : this.#forget(principal!)
    await setDisabled(view.id, action === 'disable')
    const { row, state } = (await this.#find(key)).entry!
    if ((state === 'disabled') !== (action === 'disable')) {
      throw new UserError(`${row.setBy.disabled?.position ?? 'Another file'} has the last word. Change it there.`)
    }
  }

  async settings(key: string): Promise<SettingsDescriptor[]> {
    const described = (await this.#formsOf(key)).map(async (form) => ({
      ...(await form.describe()),
      ns: form.namespace,
    }))
    return this.#harness.core.credentials.redactor.value(await Promise.all(described)) as SettingsDescriptor[]
  }

  async saveSettings(key: string, namespace: string, edits: unknown[], revision: number): Promise<void> {
    const form = (await this.#formsOf(key)).find((each) => each.namespace === namespace)
    if (!form) throw new UserError('The plugin no longer has these settings.')
    await form.mutate(edits, revision)
  }

  async #formsOf(key: string): Promise<SettingsForm[]> {
    const { fiber } = await this.#find(key)
    const { forms } = this.#harness.ctx.get('settings') as unknown as Settings
    const own = new Set(fiber && withDescendants(fiber))
    return forms.for(this.#session).flatMap(({ ctx, item }) => (own.has(ctx.fiber) ? item : []))
  }

  async #forget(principal: Principal): Promise<void> {
    const { home, audit, livePolicy } = this.#harness.core
    await new GrantStore(home).remove((grant) => grant.digest === principal.digest)
    audit.record({ type: 'grant', principal, revoked: 'every stored grant' })
    livePolicy.refresh()
  }

  async #find(key: string): Promise<Mounted> {
    const found = (await this.#survey()).mounted.get(key)
    if (found) return found
    throw new UserError('This plugin is no longer mounted.')
  }

  async #survey(): Promise<{ mounted: Map<string, Mounted>; runners: Inspection['runners'] }> {
    const { ctx, compositions } = this.#harness
    const { supervisor, host, sessions, runners } = await inspect(this.#harness, this.#session ?? nobody)
    const fibers = new Map(withDescendants(ctx.fiber).map((fiber) => [fiber.uid, fiber]))
    const preset = this.#session && compositions.sessions.get(this.#session)
    const trees = [
      ['host', host, compositions.host.entries()],
      ['preset', sessions[0]?.rows ?? [], preset?.entries() ?? []],
      ['generated', supervisor, []],
    ] as const
    const mounted = new Map<string, Mounted>()
    for (const [tree, views, entries] of trees) {
      for (const view of everyFiber(views).filter(({ kind }) => kind === 'row')) {
        const fiber = view.uid === undefined ? undefined : fibers.get(view.uid)
        const entry = everyEntry(entries).find(({ row }) => row.id === view.id)
        mounted.set(`${tree}/${view.id}`, { view, entry, fiber, principal: fiber && authorityOf(fiber)?.principal })
      }
    }
    return { mounted, runners }
  }

  #actionsOf({ view, entry, principal }: Mounted): Action[] {
    if (!entry) return []
    const { required, insertedBy } = entry.row
    const stored = principal && isThirdParty(principal.kind) ? new GrantStore(this.#harness.core.home).list() : []
    const possible: Record<Action, boolean> = {
      enable: view.state === 'disabled',
      restart: entry.fiber !== undefined && view.state !== 'pending',
      // A row that came from no file cannot be patched.
      disable: view.state !== 'disabled' && !required && insertedBy.layer.file !== '',
      revoke: stored.some(({ digest, allow }) => digest === principal?.digest && Object.keys(allow).length > 0),
      uninstall: insertedBy.layer.owner !== undefined,
    }
    return (Object.keys(possible) as Action[]).filter((action) => possible[action])
  }
}

function everyEntry(entries: readonly Entry[]): Entry[] {
  return entries.flatMap((entry) => [entry, ...everyEntry(entry.children)])
}

function authorityOf(fiber: Fiber): Authority | undefined {
  return withDescendants(fiber).map(mountOf).find(Boolean)?.cell.owner.authority
}

function grantsIn(held: Grants | undefined): PluginView['grants'] {
  if (!held) return []
  const outside = (name: string, words: string): PluginView['grants'][number] => ({ name, words, level: 'named' })
  return [
    ...held.permissions.map((name) => ({ name, ...permissions[name] })),
    ...held.hosts.map((host) => outside('host', `connect to ${host}`)),
    ...held.paths.map(({ path, write }) => outside('path', `${write ? 'write' : 'read'} ${path}`)),
    ...held.secrets.map(({ name }) => outside('secret', `use the secret ${name}`)),
  ]
}
