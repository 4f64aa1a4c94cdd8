import { execFileSync } from 'node:child_process'
import { copyFileSync, globSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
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
  const leafFolder = join(project.root, 'packages', 'leaf')
  for (const [name, path] of Object.entries({ 'by-archive': `${leafFolder}.tgz`, 'by-folder': leafFolder })) {
    const packages = { 'node_modules/leaf': { version: '1.0.0', resolved: `file:${path}` } }
    const files = { ...relay, 'npm-shrinkwrap.json': JSON.stringify({ lockfileVersion: 3, packages }) }
    publish(writePackage(project, name, files, { dependencies: { leaf: '1' }, _hasShrinkwrap: true }))
    expect((await add(project, using(name))).stderr).toContain(`outside the package: ${path}`)
  }
  const program = join(writePackage(project, 'mine', leaf, { bin: 'index.js' }), 'index.js')
  const { mode } = statSync(program)
  publish(writePackage(project, 'by-link', leaf, { dependencies: { mine: `file:${dirname(program)}` } }))
  expect((await add(project, using('by-link'))).stderr).toContain('outside the package')
  expect(statSync(program).mode).toBe(mode)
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

test(
  'a plugin in a monorepo takes its siblings, and installs without what it never loads',
  { timeout: 120_000 },
  async () => {
    const project = new Project()
    const publish = await startRegistry(project)
    const text = (value: string) => ({ 'index.js': `export default '${value}'` })
    publish(writePackage(project, 'listed', text('catalog')))
    publish(writePackage(project, 'listed', text('too new'), { version: '2.0.0' }))
    publish(writePackage(project, 'compiler', {}, { scripts: { postinstall: 'true' } }))
    publish(writePackage(project, '@deepseek-ai/dsh-helper', text('undeclared'), { version: '0.1.0-rc.8' }))
    publish(writePackage(project, '@deepseek-ai/dsh-fs', text('older'), { version: '0.1.0-rc.8' }))
    publish(writePackage(project, '@deepseek-ai/dsh-open', text('any'), { version: '0.1.0-rc.8' }))
    const ofDsh = { 'index.js': toolPlugin('of_dsh', 'return "published"') }
    publish(writePackage(project, '@deepseek-ai/dsh-tool-extra', ofDsh, { version: '0.1.0-rc.8' }))

    const unbuilt = { main: 'lib/index.js', dsh: undefined }
    const core = "import base from 'base'\nimport listed from 'listed'\nexport default [base, listed] as string[]"
    writePackage(project, 'base', { 'src/index.ts': "export default 'base' as string" }, unbuilt)
    const dependencies = { base: 'link:../base', listed: 'catalog:' }
    writePackage(project, 'core', { 'src/index.ts': core, '.env': 'KEY=1' }, { ...unbuilt, dependencies })
    writePackage(project, 'second', { 'src/index.ts': toolPlugin('of_sibling', 'return "mounted"') }, unbuilt)
    const top =
      "import core from 'core'\nimport helper from '@deepseek-ai/dsh-helper'\nimport older from '@deepseek-ai/dsh-fs'\nimport open from '@deepseek-ai/dsh-open'\nexport const later = () => import('gone')"
    const rows = ['main', 'second', '@deepseek-ai/dsh-tool-extra'].map((name) => ({ name }))
    const folder = writePackage(
      project,
      'main',
      {
        'index.js': toolPlugin('of_main', 'return [core, helper, older, open]', { top }),
        'cordis.patch.yml': JSON.stringify([{ insert: rows }]),
        'tsconfig.json': '{ "extends": "../tsconfig.json" }',
        'cli.js': "import 'forked'\nimport 'compiler'",
      },
      {
        dependencies: { core: 'workspace:^', gone: '1', compiler: '1', forked: `git+file://${project.root}/none` },
        peerDependencies: { '@deepseek-ai/dsh-fs': '^0.1.1-rc.2', '@deepseek-ai/dsh-open': '*' },
      },
    )
    const repository = join(project.root, 'packages')
    project.write('../packages/pnpm-workspace.yaml', "packages: ['*', '!core/**']")
    expect((await add(project, folder)).stderr).toContain('core is workspace:^, which Cordon does not install')
    project.write('../packages/pnpm-workspace.yaml', "packages: ['*']\ncatalog: { listed: ^1 }")
    expect((await add(project, folder, '--dry-run')).stdout).toContain('It holds core, second, base')

    const git = (...args: string[]) =>
      execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@a.test', '-C', repository, ...args])
    git('init', '-q')
    git('add', 'base', 'core', 'second', 'main', 'pnpm-workspace.yaml')
    git('commit', '-qm', 'First')
    const source = `git+file://${repository}`
    expect((await add(project, source)).stderr).toContain(`cordon plugin add '${source}#path:main'`)
    expect((await add(project, `${source}#path:mian`)).stderr).toContain('has no folder "mian"')
    const { code, stdout, stderr } = await add(project, `${source}#path:main`)
    expect(code, stderr).toBe(0)
    expect(stdout).toContain('Whatever loads gone,')
    expect(stdout).not.toMatch(/forked|compiler/)

    expect(globSync('cordon-siblings/core/{.env,package.json}', { cwd: storeOf(project)[0] })).toHaveLength(1)

    rmSync(storeOf(project)[0]!, { recursive: true })
    const npm_config_registry = `http://${await serve((_, response) => response.writeHead(503).end())}/`
    const env = { npm_config_registry, npm_config_cache: join(project.root, 'empty-cache') }
    expect((await project.cordon(['plugin', 'add', '--yes'], { env })).stderr).toContain('which the lockfile records')
    const restored = await project.cordon(['plugin', 'add'])
    expect(restored.code, restored.stderr).toBe(0)
    const { results } = await project.calls(['of_main', 'of_sibling', 'of_dsh'].map(call))
    expect(results).toEqual(['base,catalog,undeclared,older,any', 'mounted', 'published'])
  },
)

test('native addons and computed requires load from their own packages', async () => {
  const project = new Project()
  const publish = await startRegistry(project)
  const commonJs = { type: 'commonjs', dsh: undefined }
  const addon = writePackage(
    project,
    'addon',
    {
      'binding.gyp': '{}',
      // As the `bindings` package does, it finds its folder in a stack.
      'index.js': `const file = /\\((\\/.*)index.js/.exec(new Error().stack)[1]
        module.exports = require(file + 'built.node')`,
    },
    { ...commonJs, scripts: { install: 'cp source.bin built.node' } },
  )
  const binary = `../../node_modules/node-pty/prebuilds/${process.platform}-${process.arch}/pty.node`
  copyFileSync(join(import.meta.dirname, binary), join(addon, 'source.bin'))
  publish(addon)
  const picking = {
    'index.js': 'require = require; module.exports = (name) => require(name)',
    'near.js': "module.exports = 'near'",
  }
  publish(writePackage(project, 'picker', picking, commonJs))
  const top = "import { fork } from 'addon'\nimport pick from 'picker'\nconst kind = typeof fork"
  const source = toolPlugin('native', "return [kind, pick('./near.js')]", { top })
  const folder = writePackage(project, 'native', { 'index.js': source }, { dependencies: { addon: '1', picker: '1' } })
  expect((await add(project, folder)).stderr).toContain('install scripts of addon in a sandbox, add --allow-scripts')
  const { code, stderr } = await add(project, folder, '--allow-scripts')
  expect(code, stderr).toBe(0)
  expect((await project.calls([call('native')])).results).toEqual(['function,near'])
})
