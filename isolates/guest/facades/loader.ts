import type { Context, Fiber } from '../../../kernel/index.ts'
import type { Api } from '../../../sdk/contracts/define.ts'
import type { loader, RowSummary } from '../../../sdk/contracts/loader.ts'
import { failing } from '../unsupported.ts'
import { perMount } from './per-mount.ts'

type Remote = Api<typeof loader>
type Caller = { ctx: Context }

interface Entry {
  id: string
  /** The caller's own is real. Of another cell's there is only the state. */
  fiber?: Fiber | { state: number }
}

/** The plugin's own fiber, and its entries by id: plugins compare those by identity. */
export const loaderState = perMount(() => ({ fiber: undefined as Fiber | undefined, known: new Map<string, Entry>() }))

function entryOf({ root }: Context, { id, name, isGroup, isDisabled, isCaller, state }: RowSummary): Entry {
  const { fiber, known } = loaderState(root)
  const entry = Object.assign(known.get(id) ?? {}, failing('loader.entry', 'update', 'refresh'), {
    ...{ id, disabled: isDisabled, parent: { ctx: root } },
    options: { id, name, group: isGroup, disabled: isDisabled, ...(isCaller && { config: fiber?.config }) },
    fiber: isCaller ? fiber : state === undefined ? undefined : { state },
  })
  known.set(id, entry)
  return entry
}

function entries(this: Caller, remote: Remote): Iterator<Entry> & Iterable<Entry> {
  return remote
    .rows()
    .map((row) => entryOf(this.ctx, row))
    .values()
}

function resolve(this: Caller, remote: Remote, id: string): Entry {
  const row = remote.rows().find((each) => each.id === id)
  if (!row) throw new Error(`loader.resolve finds no row "${id}". Those of other packages need the grant rows:other.`)
  return entryOf(this.ctx, row)
}

/** What `fiber.entry` is in DSH. */
export function ownEntry({ root }: Context): Entry | undefined {
  const row = (root.get('loader') as Remote | undefined)?.rows().find(({ isCaller }) => isCaller)
  return row && entryOf(root, row)
}

export const loaderFacade = {
  ...failing('loader', 'create', 'update', 'remove', 'import', 'write', 'exit', 'resolveGroup'),
  ...{ entries, resolve },
  locate(this: Caller): string | undefined {
    return ownEntry(this.ctx)?.id
  },
}
