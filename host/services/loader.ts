import { Service, type Context } from '../../kernel/index.ts'
import type { RowSummary } from '../../sdk/contracts/loader.ts'
import type { Compositions } from '../compositions.ts'
import { everyEntry } from '../loader/entries.ts'
import { rowOf, type Row } from '../loader/index.ts'
import { callerOf, scopeOf } from './caller.ts'

/** Tells a plugin of its own package's rows. No row's config is told, since it may hold a key. */
export class Loader extends Service {
  private readonly compositions: Compositions

  constructor(ctx: Context, { compositions }: { compositions: Compositions }) {
    super(ctx, 'loader')
    this.compositions = compositions
  }

  rows(): RowSummary[] {
    const { host, sessions } = this.compositions
    const presets = [...sessions].flatMap(([session, tree]) => (session === scopeOf(this.ctx) ? [tree] : []))
    const own = rowOf(this.ctx)
    const owner = own?.insertedBy.layer.owner
    const seesAll = callerOf(this.ctx).may('rows:other')
    const isCaller = ({ id, name }: Row): boolean => id === own?.id && name === own.name
    return everyEntry([host, ...presets].flatMap((tree) => tree.entries()))
      .filter(({ row }) => seesAll || isCaller(row) || (owner !== undefined && row.insertedBy.layer.owner === owner))
      .map(({ row, state, fiber }) => ({
        ...{ id: row.id, name: row.name, state: fiber?.state },
        ...{ isGroup: row.children !== undefined, isDisabled: state === 'disabled', isCaller: isCaller(row) },
      }))
  }

  await(): Promise<void> {
    return this.ctx.registry.settled()
  }
}
