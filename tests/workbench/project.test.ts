import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { describeWorkbenches } from '../support/workbench.ts'
import { startRegistry } from './fixtures/registry.ts'

const shop = {
  '.gitignore': 'node_modules\n.venv\n',
  'package.json': JSON.stringify({
    type: 'module',
    scripts: { test: 'node --test' },
    dependencies: { greeting: '^1.0.0' },
  }),
  'tsconfig.json': JSON.stringify({
    compilerOptions: {
      strict: true,
      module: 'nodenext',
      allowImportingTsExtensions: true,
      noEmit: true,
      lib: ['es2023'],
    },
    include: ['src'],
  }),
  'src/prices.ts':
    'export function total(prices: number[]): number {\n  return prices.reduce((sum, price) => sum - price, 0)\n}\n',
  'src/receipt.ts': `import { greet } from 'greeting'
import { total } from './prices.ts'

export const receipt = (name: string, prices: number[]) => \`\${greet(name)}: \${total(prices)}\`
`,
  'test/receipt.test.js': `import assert from 'node:assert'
import { test } from 'node:test'
import { receipt } from '../src/receipt.ts'

test('adds up', () => assert.equal(receipt('Ada', [2, 3]), 'Hello, Ada: 5'))
`,
}

describeWorkbenches('a project', (workbench) => {
  test('goes through install, a failing test, a lookup, an edit, a passing test and a commit', async () => {
    const project = workbench(shop)
    const registry = await startRegistry(join(project.root, 'registry'))
    project.write('.npmrc', `registry=http://${registry.host}\nupdate-notifier=false\naudit=false\n`)
    project.lendLanguageServers()
    project.onHost('git init -q; git add .; git commit -qm first')

    const work = async ({ use, bash }) => {
      expect(await bash('npm install')).toContain('added 1 package')
      expect(await bash('ls ~/.npm')).toContain('_cacache')
      expect(await bash('npm test')).toMatch(/Hello, Ada: -5[^]*\[exit code: 1\]/)

      const found = await use('lsp', {
        operation: 'goToDefinition',
        file_path: 'src/receipt.ts',
        line: 4,
        character: 80,
      })
      expect(found).toBe('src/prices.ts:1:17: export function total(prices: number[]): number {')
      const file_path = found.split(':')[0]
      await use('read', { file_path })
      const slip = await use('edit', { file_path, old_string: 'sum - price', new_string: 'sum + prise' })
      expect(slip).toMatch(/\[Diagnostics\]\nsrc\/prices\.ts:2:46: error: Cannot find name 'prise'/)
      expect(await use('edit', { file_path, old_string: 'prise', new_string: 'price' })).toContain(
        '[No errors or warnings',
      )

      expect(await bash('npm test')).toMatch(/pass 1\n.*fail 0\n(?![^]*exit code)/)
      expect(await bash('git add . && git commit -qm "Add prices up"')).toBe('[no output]')
    }
    await project.session(work, { args: ['--allow-host', registry.host] })
    expect(project.onHost('git show --format="%s by %an" --name-only; git status --porcelain').split(/\n+/)).toEqual([
      'Add prices up by Ada',
      'package-lock.json',
      'src/prices.ts',
    ])
    expect(readdirSync(project.env.HOME!)).toEqual(['.gitconfig'])
  })

  test('installs with pip from the host that is allowed, and from no other', async () => {
    const project = workbench()
    const [allowed, other] = await Promise.all(['a', 'b'].map((name) => startRegistry(join(project.root, name))))
    // Putting pip in an environment takes many seconds, so it runs from the archive that Python ships.
    const archives = `import ensurepip, sysconfig; print(sysconfig.get_config_var("WHEEL_PKG_DIR") or ensurepip.__path__[0] + "/_bundled")`
    const pip = `PYTHONPATH=$(echo $(python3 -c '${archives}')/pip-*.whl) .venv/bin/python -m pip`
    const install = (host: string) =>
      `${pip} install -q --disable-pip-version-check --retries 0 -i http://${host}/simple greeting`
    const work = async ({ bash }) => {
      expect(await bash('python3 -m venv --without-pip .venv')).toBe('[no output]')
      expect(await bash(install(other!.host))).toContain(`--allow-host ${other!.host}`)
      const greet = `.venv/bin/python -c 'import greeting; print(greeting.greet("Ada"))'`
      expect(await bash(`${install(allowed!.host)} && ${greet}`)).toBe('Hello, Ada')
    }
    await project.session(work, { args: ['--allow-host', allowed!.host] })
    expect(other!.requests).toEqual([])
    expect(existsSync(join(project.env.HOME!, '.cache'))).toBe(false)
  })
})
