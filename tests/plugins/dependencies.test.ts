import { readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { Project } from '../support/cli.ts'
import { pack, serve, startRegistry, storeOf, toolPlugin, writePackage } from './packages.ts'

const add = (project: Project, ...args: string[]) => project.cordon(['plugin', 'add', '--yes', ...args])
const call = (name: string) => ({ name, args: {} })

test("npm requests only what the user's registries hold or list", { timeout: 120_000 }, async () => {
  const project = new Project()
  const publish = await startRegistry(project)
  const publishScoped = await startRegistry(project, '@team')
  const leaf = { 'index.js': "export default 'leaf'" }
  const archive = readFileSync(pack(writePackage(project, 'leaf', leaf)))
  let requests = 0
  const url = `http://${await serve((_, response) => (requests++, response.end(archive)))}/leaf.tgz`
  const relay = { 'index.js': "export { default } from 'leaf'" }
  const locked = { 'node_modules/leaf': { version: '1.0.0', resolved: url } }
  const shrinkwrap = { 'npm-shrinkwrap.json': JSON.stringify({ lockfileVersion: 3, packages: locked }) }
  publish(writePackage(project, 'leaf', leaf))
  publish(writePackage(project, 'by-url', relay, { dependencies: { leaf: url } }))
  publish(
    writePackage(
      project,
      'by-lock',
      { ...relay, ...shrinkwrap },
      { dependencies: { leaf: '1' }, _hasShrinkwrap: true },
    ),
  )
  publishScoped(writePackage(project, '@team/relay', relay, { dependencies: { leaf: '1' } }))
  const using = (name: string) => {
    const index = toolPlugin('use', 'return text', { top: `import text from '${name}'` })
    const yarnLock = `leaf@1:\n  version "1.0.0"\n  resolved "${url}"\n`
    return writePackage(
      project,
      'user',
      { 'index.js': index, 'yarn.lock': yarnLock },
      { dependencies: { [name]: '1' } },
    )
  }

  const refusal = `${url}, outside your registries`
  expect((await add(project, using('by-url'))).stderr).toContain(refusal)
  expect((await add(project, using('by-lock'))).stderr).toContain(refusal)
  const added = await add(project, using('@team/relay'))
  expect(added.code, added.stderr).toBe(0)
  expect((await project.calls([call('use')])).results).toEqual(['leaf'])

  const lockFile = join(project.home, 'plugins', 'lock.json')
  const lock = JSON.parse(readFileSync(lockFile, 'utf8'))
  Object.assign(lock.plugins[0].dependencies.packages, locked)
  writeFileSync(lockFile, JSON.stringify(lock))
  rmSync(storeOf(project)[0]!, { recursive: true })
  expect((await add(project)).stderr).toContain(refusal)
  expect(requests).toBe(0)
})
