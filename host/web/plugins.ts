// The plugins of one workspace as the web app shows and changes them.
import { applyEdit, asEdits, asSection } from '../../isolates/guest/facades/settings-layers.ts'
import type { Fiber } from '../../kernel/index.ts'
import { isThirdParty, type Grants, type Principal } from '../../policies/index.ts'
import { permissions } from '../../sdk/contracts/permissions.ts'
import type { SettingsDescriptor, SettingsForm } from '../../sdk/contracts/settings.ts'
import type { PluginReport, PluginView } from '../../sdk/contracts/web-app-views.ts'
import type { Authority } from '../authority.ts'
import { UserError } from '../errors.ts'
import type { Harness } from '../harness.ts'
import { everyFiber, inspect, type FiberView, type Inspection } from '../inspect/index.ts'
import { everyEntry, withDescendants, type Entry } from '../loader/entries.ts'
import { mapExpressions } from '../loader/rows.ts'
import { keeperOf, mountOf } from '../plugins/cell-plugin.ts'
import { GrantStore } from '../policy/index.ts'
import type { LiveSession } from '../services/sessions/index.ts'
import type { Settings } from '../services/settings/index.ts'
import { auditPage } from './audit.ts'
import type { Installs } from './installs.ts'
import { canPatch, requirePatchable, type ProfilePatch } from './profile-patch.ts'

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
  readonly #patch: ProfilePatch

  constructor(harness: Harness, session: LiveSession | undefined, installs: Installs, patch: ProfilePatch) {
    this.#harness = harness
    this.#session = session
    this.#installs = installs
    this.#patch = patch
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

  async change(key: string, action: Action): Promise<void> {
    const plugin = await this.#find(key)
    const { view, fiber, principal } = plugin
    if (!this.#actionsOf(plugin).includes(action)) throw new UserError(`You cannot ${action} this plugin now.`)
    const installed = plugin.entry?.row.insertedBy.layer.owner
    if (action === 'restart') {
      const keeper = keeperOf(fiber!)
      // A pardon restarts the plugin in every session that lost it.
      if (keeper?.quarantine) keeper.pardon()
      else await fiber!.restart()
      return void (await fiber!.await())
    }
    if (action === 'uninstall') return this.#installs.remove(installed!)
    if (action === 'revoke') return installed ? this.#installs.revoke(installed) : this.#forget(principal!)
    requirePatchable(plugin.entry!.row, 'disabled')
    await this.#patch.set(view.id, ['disabled'], action === 'disable')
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
    const plugin = await this.#find(key)
    const { fiber } = plugin
    const { forms } = this.#harness.ctx.get('settings') as unknown as Settings
    const own = new Set(fiber && withDescendants(fiber))
    const registered = forms.for(this.#session).flatMap(({ ctx, item }) => (own.has(ctx.fiber) ? item : []))
    return [...registered, ...(await this.#configForms(key, plugin))]
  }

  /** A patch replaces a config whole, and a package's `!!js` must not be copied into a file of the user's. */
  async #configForms(key: string, { entry, fiber }: Mounted): Promise<SettingsForm[]> {
    if (!entry || !fiber || !canPatch(entry.row, 'config') || hasExpressions(entry.row.config)) return []
    const { id, config = {} } = entry.row
    const form = await keeperOf(fiber)?.cell?.control.configForm(config)
    const mutate = async (edits: unknown[]): Promise<void> => {
      const undo = await this.#patch.set(id, ['config'], asEdits(edits).reduce(applyEdit, asSection(config)))
      const { error } = (await this.#find(key)).entry!
      if (!error) return
      await undo()
      throw new UserError(`Nothing was changed: ${error.message}`)
    }
    return form
      ? [{ namespace: 'Config', describe: async () => ({ ...form, revision: 0, applies: 'live' }), mutate }]
      : []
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

function hasExpressions(config: unknown): boolean {
  let isFound = false
  mapExpressions(config, () => (isFound = true))
  return isFound
}

/** The keeper outlasts the cell, so a plugin that has failed still shows its denials and can lose its grants. */
function authorityOf(fiber: Fiber): Authority | undefined {
  return (withDescendants(fiber).map(mountOf).find(Boolean)?.cell ?? keeperOf(fiber))?.owner.authority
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
