import { join } from 'node:path'
import { expect, test } from 'vitest'
import { bundlePlugin } from '../../host/bundler/index.ts'
import { noDockerEnv } from '../support/docker.ts'
import { Workbench } from '../support/workbench.ts'

const watcher = `
export function apply(ctx) {
  const name = (target) => target.displayPath.split('/').pop()
  ctx.on('fs/observed', (target, { kind }, actor) => ctx.logger.info(actor.name, name(target), kind))
  ctx.on('fs/write-intent', (target, _actor, next) => {
    // It begins to listen only after an edit that nobody heard of.
    if (name(target) === 'frozen') guardEdits()
    return name(target) === 'once' ? { kind: 'createIfAbsent' } : next()
  })
  const guardEdits = () => ctx.on('fs/edit-intent', (target, _actor, next) => {
    if (name(target) === 'frozen') throw new Error('That file is frozen.')
    return name(target) === 'once' ? { version: 'another' } : next()
  })
}`

test('a plugin hears of files, and sets conditions on changes or refuses them', async () => {
  const project = new Workbench({}, { env: noDockerEnv })
  const args = project.plugin('watcher', watcher)
  const root = join(project.root, 'plugins')
  const { digest } = await bundlePlugin({ entry: join(root, 'watcher.js'), root })
  const allow = { permissions: ['workspace:read', 'rewrite'] }
  project.policy({ rules: [{ for: 'plugin', name: 'watcher', digest, allow }] })
  const work = async ({ use }) => {
    const write = (file_path: string) => use('write', { file_path, content: 'old' })
    const edit = (file_path: string) => use('edit', { file_path, old_string: 'old', new_string: 'new' })
    await use('read', { file_path: 'once' })
    await write('early')
    expect(await edit('early')).toMatch(/^Edited/)
    for (const file of ['once', 'frozen', 'free', 'free']) expect(await write(file)).toMatch(/^(Created|Overwrote)/)
    expect(await write('once')).toMatch(/^Error: .*already exists/)
    expect(await edit('once')).toMatch(/^Error: .*has changed/)
    expect(await edit('frozen')).toBe('Error: That file is frozen.')
    expect(await edit('free')).toMatch(/^Edited/)
  }
  const { stderr } = await project.session(work, { args })
  expect(stderr).toMatch(/read once absent[^]*write once present[^]*edit free present/)
  expect(['once', 'frozen', 'free'].map((file) => project.read(file))).toEqual(['old', 'old', 'new'])
})
