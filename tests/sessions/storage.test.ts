import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { Project } from '../support/cli.ts'
import { tool } from './support.ts'

/** Counts its calls in a domain and in its settings. An import of Node's threads is what makes it a worker. */
const counter = (name: string, prelude: string) => `${prelude}
  import { defineDomain, domainTable } from '@deepseek-ai/dsh-storage-domain'
  import Schema from '@deepseek-ai/schemastery'
  const kind = Function('return this')().process?.versions?.node ? 'worker' : 'isolate'
  export const inject = ['tools', 'storage', 'storageDomain', 'settings']
  export async function apply(ctx) {
    const spec = defineDomain({ name: 'notes', version: 1, tables: { rows: domainTable({ parse: (row) => row }) } })
    const rows = (await ctx.storageDomain.open(spec)).table('rows')
    if (!rows.get('calls')) await rows.put('calls', { count: 0 })
    const settings = ctx.settings.register('notes', Schema.object({ step: Schema.natural().default(1), last: Schema.natural() }))
    ctx.effect(() => () => rows.put('stopped', { count: rows.get('calls').count }))
    ${tool(
      name,
      `async () => {
        const { count } = await rows.update('calls', ({ count }) => ({ count: count + settings.get().step }))
        await settings.update({ last: count })
        return [kind, ctx.storage.backend.names(), count, rows.get('stopped')?.count ?? 'new'].join(' ')
      }`,
    )}
  }`

test('a plugin in each kind of cell keeps its own records and settings from run to run', async () => {
  const project = new Project()
  const args = [
    ...project.plugin('small', counter('small', '')),
    ...project.plugin(
      'large',
      counter('large', `import { threadId } from 'node:worker_threads'; if (!threadId) throw new Error('no thread')`),
    ),
  ]
  const calls = [{ name: 'small' }, { name: 'small' }, { name: 'large' }]
  const first = await project.calls(calls, { args })
  expect(first.results, first.stderr).toEqual(['isolate json 1 new', 'isolate json 2 new', 'worker json 1 new'])

  const file = '../cordon-home/settings/plugin/large.yml'
  project.write(file, project.read(file).replace('last: 1', 'step: 10 # by hand'))
  const second = await project.calls(calls.slice(1), { args })
  expect(second.results, second.stderr).toEqual(['isolate json 3 2', 'worker json 11 1'])
  expect(project.read(file)).toMatch(/step: 10 # by hand\n +last: 11/)
  const stored = JSON.parse(readFileSync(join(project.home, 'storage/plugin/small/notes.json'), 'utf8'))
  expect(stored.tables.rows).toEqual({ calls: { count: 3 }, stopped: { count: 3 } })
})
