import { execFileSync } from 'node:child_process'
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { Header } from 'tar'
import { expect, test } from 'vitest'
import { Project } from '../support/cli.ts'
import { describeBackends } from '../support/docker.ts'
import { pack, serve, startRegistry, storeOf, toolPlugin, writePackage } from './packages.ts'

const add = (project: Project, ...args: string[]) => project.cordon(['plugin', 'add', '--yes', ...args])
const call = (name: string) => ({ name, args: {} })

test(
  'installs from a tarball, a URL, a subfolder of a repository and npm, and restores exactly those from the lockfile',
  { timeout: 300_000 },
  async () => {
    const project = new Project()
    const publish = await startRegistry(project)
    const escaped = join(project.root, 'escaped')
    const scripts = { postinstall: `touch ${escaped}`, prepare: `touch ${escaped}` }
    const library = (version: string) =>
      publish(writePackage(project, 'words', { 'index.js': `export default 'words ${version}'` }, { version, scripts }))
    library('1.0.0')
    publish(writePackage(project, 'inner', { 'index.js': "export const peer = ' and a peer'" }))
    publish(
      writePackage(project, 'inner', { 'index.js': "export const peer = ' and a later peer'" }, { version: '2.0.0' }),
    )
    const outer = { 'index.js': "import { peer } from 'inner'\nexport const more = peer" }
    publish(writePackage(project, '@deepseek-ai/dsh-outer', outer, { peerDependencies: { inner: '^0.5 || ^1' } }))
    publish(writePackage(project, 'lax', outer, { peerDependencies: { inner: '>=1' } }))
    const icons = { 'index.js': "import 'framework'" }
    publish(writePackage(project, 'framework', {}))
    publish(writePackage(project, 'icons', icons, { peerDependencies: { framework: '*' } }))
    const top = "import 'lax'\nimport words from 'words'\nimport { more } from '@deepseek-ai/dsh-outer'"
    const files = {
      'index.js': toolPlugin('from_npm', 'return words + more', { top }),
      '.npmrc': 'registry=http://127.0.0.1:1/',
    }
    const peerDependencies = { '@deepseek-ai/dsh-tools': '*', '@deepseek-ai/dsh-outer': '*', react: '*' }
    publish(
      writePackage(project, 'published', files, {
        dependencies: { words: '^1', lax: '*', icons: '*' },
        peerDependencies,
        scripts,
      }),
    )

    const typed = { 'src/index.ts': toolPlugin('from_git', 'return text', { top: "const text: string = 'first'" }) }
    writePackage(project, 'unbuilt', typed, { main: undefined, exports: { '.': { import: './lib/index.js' } } })
    const repository = join(project.root, 'packages')
    const git = (...args: string[]) =>
      execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@a.test', '-C', repository, ...args])
    git('init', '-q')
    git('add', 'unbuilt')
    git('commit', '-qm', 'First')
    const tarball = pack(writePackage(project, 'packed', { 'index.js': toolPlugin('from_tar', 'return "tar"') }))

    const served = pack(writePackage(project, 'served', { 'index.js': toolPlugin('from_url', 'return "url"') }))
    const host = await serve(({ url }, response) =>
      url === '/latest'
        ? response.writeHead(302, { location: '/served.tgz' }).end()
        : response.end(readFileSync(served)),
    )

    const sources = ['published', `git+file://${repository}#path:unbuilt`, tarball, `http://${host}/latest`]
    const added = await add(project, ...sources)
    expect(added.code, added.stderr).toBe(0)
    expect(added.stdout).toContain('install scripts of published, words')
    const lock = readFileSync(join(project.home, 'plugins', 'lock.json'), 'utf8')

    expect(lock).not.toContain('node_modules/framework')

    library('1.1.0')
    project.write('../packages/unbuilt/src/index.ts', toolPlugin('from_git', 'return "second"'))
    git('commit', '-qam', 'Second')
    for (const folder of storeOf(project)) rmSync(folder, { recursive: true })
    const restored = await project.cordon(['plugin', 'add'])
    expect(restored.code, restored.stderr).toBe(0)
    expect(readFileSync(join(project.home, 'plugins', 'lock.json'), 'utf8')).toBe(lock)
    const { results } = await project.calls(['from_npm', 'from_git', 'from_tar', 'from_url'].map(call))
    expect(results).toEqual(['words 1.0.0 and a peer', 'first', 'tar', 'url'])
    expect(existsSync(escaped)).toBe(false)

    project.write('../packages/packed/.git/added.js', '')
    pack(join(repository, 'packed'))
    const stored = storeOf(project).find((folder) =>
      readFileSync(join(folder, 'package.json'), 'utf8').includes('"packed"'),
    )
    rmSync(stored!, { recursive: true })
    expect((await project.cordon(['plugin', 'add'])).stderr).toContain('is no longer what the lockfile records')
  },
)

function archive(...entries: { path: string; type?: string; linkpath?: string; size?: number }[]) {
  const blocks = entries.map((entry) => {
    const header = new Header({ type: 'File', size: 0, mode: 0o644, mtime: new Date(0), ...entry } as never)
    header.encode()
    return header.block!
  })
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]))
}

test('a source that is bad is refused in one line, and changes nothing', async () => {
  const project = new Project()
  await startRegistry(project)
  const link = { path: 'package/link', type: 'SymbolicLink', linkpath: project.root }
  const linked = writePackage(project, 'linked', { 'index.js': toolPlugin('a', '') })
  symlinkSync('../../user', join(linked, 'user'))
  const empty = await serve((_, response) => response.writeHead(404).end())
  const importer = { 'index.js': "import 'a'" }
  const cases: [source: string, reason: string][] = [
    [project.write('up.tgz', archive({ path: 'package/../../../../../escaped' })), 'outside its own folder'],
    [project.write('root.tgz', archive({ path: join(project.root, 'escaped') })), 'outside its own folder'],
    [project.write('through.tgz', archive(link, { path: 'package/link/escaped' })), 'cannot be unpacked'],
    [project.write('link.tgz', archive(link)), 'outside the package'],
    [project.write('huge.tgz', archive({ path: 'package/zeros', size: 2 ** 32 })), 'more than 1024 MiB'],
    [project.write('text.tgz', 'no archive'), 'cannot be unpacked'],
    [linked, 'outside the package'],
    [`http://${empty}/gone.tgz`, 'answered 404'],
    ['./missing', 'does not exist'],
    ['unpublished', 'npm failed'],
    [project.workspace, 'no readable package.json'],
    [writePackage(project, 'comma', { 'package.json': '{\n"name": "comma",\n}' }), 'line 3'],
    [writePackage(project, 'local', importer, { dependencies: { a: 'file:../../user' } }), 'does not install'],
    [writePackage(project, 'absolute', importer, { dependencies: { a: project.workspace } }), 'does not install'],
    [writePackage(project, 'greedy', {}, { cordon: { permissions: ['shel'] } }), 'Did you mean "shell"'],
    [writePackage(project, 'throws', { 'index.js': 'export function apply() {\n\n  null.a }' }), '(at index.js:3)'],
  ]
  for (const [source, reason] of cases) {
    const { code, stderr } = await add(project, source)
    expect(code, source).toBeGreaterThan(0)
    expect(stderr.trim().split('\n').at(-1)).toContain(reason)
  }
  expect(readdirSync(project.home)).toEqual(['cache'])
  expect(existsSync(join(project.root, 'escaped'))).toBe(false)
})

describeBackends('scripts', (backend) => {
  test('a build runs only with consent, and cannot see outside its package', async () => {
    const project = new Project({}, backend.env)
    const build = `import { existsSync, writeFileSync } from 'node:fs'
      const top = 'const sawUser = ' + existsSync(${JSON.stringify(project.env.HOME)})
      writeFileSync('made.js', top + ${JSON.stringify(toolPlugin('built', 'return "saw the user: " + sawUser'))})`
    const scripts = { build: 'node build.js', postinstall: 'echo once >> installed' }
    const folder = writePackage(project, 'built', { 'build.js': build }, { main: 'made.js', scripts })
    expect((await add(project, folder)).stderr).toContain('add --allow-scripts')
    const { code, stderr } = await add(project, folder, '--allow-scripts')
    expect(code, stderr).toBe(0)
    expect(readFileSync(join(storeOf(project)[0]!, 'installed'), 'utf8')).toBe('once\n')
    expect((await project.calls([call('built')])).results).toEqual(['saw the user: false'])
  })
})

test("the dry run has the user's limits", async () => {
  const project = new Project()
  project.policy({ limits: { cellMemoryMb: 64 } })
  const greedy = 'const kept = []\nfor (;;) kept.push(Array(100_000).fill(1))\nexport function apply() {}'
  const { stderr } = await add(project, writePackage(project, 'greedy', { 'index.js': greedy }))
  expect(stderr).toContain('cellMemoryMb (64)')
})
