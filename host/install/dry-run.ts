// Starts a package with every permission, where there is nothing to read and nowhere to send, and notes what it uses.
import { mkdirSync, renameSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { Capability, PolicyText } from '../../policies/index.ts'
import { permissions, type Permission } from '../../sdk/contracts/permissions.ts'
import { auditFile, parseRecord } from '../audit/format.ts'
import { exitCodes, UserError } from '../errors.ts'
import type { Harness } from '../harness.ts'
import { explainPending, withDescendants, type Entry } from '../loader/entries.ts'
import { flatten } from '../loader/rows.ts'
import type { Observed, Observer } from '../plugins/observer.ts'
import { GrantStore } from '../policy/index.ts'
import { isWithin, textOf } from '../sandbox/files.ts'
import { mcpClient, packageNameOf } from './entry.ts'
import { storePath, writeLock, type LockEntry } from './lockfile.ts'
import type { Surroundings } from './programs.ts'
import { openScratch, scratchModel } from './scratch.ts'

export interface DryRun {
  rows: Observed[]
  /** What it used or reached for. */
  uses: Capability[]
  /** The labels of what it registered, such as `tool greet`. */
  effects: string[]
  /** Why rows did not start. One that only lacks its settings or another plugin is not at fault. */
  failures: { message: string; isAtFault: boolean }[]
  /** Why its MCP servers did not start. Most need the network, so that says little of how they will fare. */
  unanswered: string[]
  logs: string[]
  /** The ids of the rows that were mounted beside its own. */
  rowIds: string[]
  /** The source of the bundled files that are its own, or of a dependency that it mounts. */
  code: string
}

const policy: PolicyText = {
  unlisted: 'deny',
  rules: [
    { deny: { hosts: ['*'] } },
    {
      for: 'plugin',
      allow: { permissions: Object.keys(permissions) as Permission[], services: ['*'], secrets: ['*'] },
    },
  ],
}

const maxKept = 1000

/** The package in `root` is moved into the scratch home's store meanwhile, so that it is mounted as it will be later. */
export async function dryRun(
  root: string,
  entry: LockEntry,
  around: Surroundings,
  limits: PolicyText['limits'],
): Promise<DryRun> {
  const folder = join(dirname(root), 'dry-run')
  const home = join(folder, 'home')
  const stored = storePath(home, entry.digest)
  const run: DryRun = { rows: [], uses: [], effects: [], failures: [], unanswered: [], logs: [], rowIds: [], code: '' }
  const uses = new Map<string, Capability>()
  const observer: Observer = {
    resolved: (observed) => void run.rows.push(observed),
    used: (capability) => void (uses.size < maxKept && uses.set(JSON.stringify(capability), capability)),
  }
  mkdirSync(dirname(stored), { recursive: true })
  await writeLock(home, [entry])
  await new GrantStore(home).add({
    for: 'plugin',
    name: entry.name,
    digest: entry.digest,
    allow: {},
    origin: 'consent',
  })
  const harness = await openScratch({
    ...{ folder, policy: { ...policy, limits }, env: around.env, sandbox: around.sandbox },
    notify: (line) => void (run.logs.length < maxKept && run.logs.push(line.replaceAll(`${stored}/`, ''))),
    resolveHost: () => Promise.reject(new Error('A dry run has no network')),
  })
  harness.ctx.provide('pluginObserver', observer)
  renameSync(root, stored)
  const interrupted = new Promise((_, reject) =>
    around.signal?.addEventListener('abort', () => reject(around.signal!.reason)),
  )
  try {
    await Promise.race([observe(harness, entry.name, run), interrupted])
    const modules = join(stored, 'node_modules')
    const own = run.rows.flatMap(({ row, bundle }) =>
      bundle.files.filter((file) => !isWithin(file, modules) || isWithin(file, join(modules, packageNameOf(row.name)))),
    )
    run.code = [...new Set(own)].map(textOf).join('\n')
  } finally {
    await harness.close().finally(() => renameSync(stored, root))
  }
  for (const failure of run.failures) failure.message = failure.message.replaceAll(`${stored}/`, '')
  return { ...run, uses: [...uses.values(), ...hostsRefused(home)] }
}

async function observe(harness: Harness, name: string, run: DryRun): Promise<void> {
  const { ctx, core, compositions } = harness
  await core.backend()
  try {
    await harness.start()
    // Some plugins register only when an agent appears.
    await harness.agents.create({ model: scratchModel })
    await ctx.registry.settled()
  } catch (error) {
    if (!(error instanceof UserError) || error.exitCode === exitCodes.noSandbox) throw error
    return void run.failures.push({ message: error.message, isAtFault: true })
  }
  const everyEntry = (entries: Entry[]): Entry[] => entries.flatMap((each) => [each, ...everyEntry(each.children)])
  const { host, preset } = compositions.of('standard')
  run.rowIds = flatten([...host, ...preset]).map(({ id }) => id)
  const all = compositions.host.entries()
  const pending = explainPending(all)
  for (const { row, error } of everyEntry([...compositions.sessions.values()].flatMap((tree) => tree.entries()))) {
    const remedy = `To use this plugin in its place, put "- { id: ${row.id}, disabled: true }" in your cordis.patch.yml.`
    if (error) run.failures.push({ message: `Cordon's row "${row.id}": ${error.message} ${remedy}`, isAtFault: false })
  }
  for (const { row, fiber, error } of everyEntry(all).filter((each) => each.row.insertedBy.layer.owner === name)) {
    const waiting = pending.find((each) => each.fiber === fiber)
    if (error && row.name === mcpClient) {
      run.unanswered.push(
        `Its MCP server "${row.id}" did not start in the dry run, which has no network: ${error.message}`,
      )
    } else if (error) {
      const lacksConfig = error.name === 'ValidationError'
      // A part of DSH that it mounts beside itself may need the rest of DSH.
      const isAtFault = !lacksConfig && (packageNameOf(row.name) === name || !row.name.startsWith('@deepseek-ai/'))
      const remedy = !lacksConfig ? '' : ` Set its config under "- id: ${row.id}" in your cordis.patch.yml.`
      run.failures.push({ message: `The row "${row.id}" did not start: ${error.message}${remedy}`, isAtFault })
    } else if (waiting) {
      run.failures.push({ message: `The row "${row.id}" did not start. ${waiting.message}`, isAtFault: false })
    } else if (fiber && !row.children) {
      await run.rows.find((each) => each.row.id === row.id)?.caughtUp()
      const labels = withDescendants(fiber).flatMap((each) => each.getEffects().map(({ label }) => label))
      run.effects.push(...labels, ...fiber.provided.map((service) => `service ${service}`))
    }
  }
}

function hostsRefused(home: string): Capability[] {
  const records = (textOf(auditFile(home)) ?? '').split('\n').map(parseRecord)
  return records.flatMap((record) => {
    const { host, port } = { ...record?.detail, ...(record?.detail.capability as object) } as Record<string, unknown>
    return typeof host === 'string' && typeof port === 'number' ? [{ kind: 'host', host, port } as const] : []
  })
}
