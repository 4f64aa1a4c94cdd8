import type { Context } from '../../sdk/index.ts'
import { Offers } from '../shared/offers.ts'
import { fetchTool } from './fetch.ts'
import { searchTool } from './search.ts'

export const name = 'tool-web'
export const inject = ['tools', 'web']

export function apply(ctx: Context): void {
  ctx.tools.register(fetchTool(ctx))

  const offers = new Offers()
  const offerSearch = (): void =>
    offers.update(ctx.web.searchProviders().length > 0 ? [['search', () => ctx.tools.register(searchTool(ctx))]] : [])
  ctx.on('web/change', offerSearch)
  offerSearch()
}
