import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { describeBackends, noDockerEnv } from '../support/docker.ts'
import { Workbench } from '../support/workbench.ts'

const languages = [
  {
    server: 'typescript-language-server',
    library: 'sums.ts',
    caller: 'my app/main.ts',
    files: {
      'tsconfig.json': '{ "compilerOptions": { "lib": ["es5"] } }',
      'sums.ts': 'export function double(value: number) {\n  return value\n}\n',
      'my app/main.ts': "import { double } from '../sums'\ndouble(1)\n",
    },
    retype: 's/number/string/',
    complaint: /main\.ts:2:8: error: Argument of type 'number'.*\(2345\)$/,
  },
  {
    server: 'pyright-langserver',
    library: 'sums.py',
    caller: 'my app/main.py',
    files: {
      'sums.py': 'def double(value: int):\n    return value\n',
      'my app/main.py': 'from sums import double\ndouble(1)\n',
    },
    retype: 's/int/str/',
    complaint: /main\.py:2:8: error: Argument of type "Literal\[1\]".*\(reportArgumentType\)$/,
  },
]

describeBackends('a language server', (backend) => {
  test.each(languages)('$server answers about the files as they are now, also after a crash', async (language) => {
    const { server, library, caller, files, retype, complaint } = language
    const project = new Workbench(files as never, backend)
    project.lendLanguageServers()
    await project.session(async ({ use, bash }) => {
      const ask = (operation: string, more = {}) =>
        use('lsp', { operation, file_path: caller, line: 2, character: 1, ...more })
      const serverIds = async () =>
        (await bash(`grep -la 'bin/[${server[0]}]${server.slice(1)}' /proc/[0-9]*/cmdline 2>/dev/null`)).match(
          /(?<=proc\/)\d+/g,
        )
      await use('write', { file_path: `unchecked-${library}`, content: '' })
      expect(await serverIds()).toBeNull()

      expect(await ask('diagnostics')).toBe('No errors or warnings.')
      expect(await ask('goToDefinition')).toMatch(new RegExp(`^${library}:1:\\d+: .*double\\(value`))
      expect(await ask('findReferences')).toContain(`${caller}:2:1: double(1)`)
      expect(await ask('hover')).toMatch(/double\(value: (number|int)\)/)
      expect(await ask('workspaceSymbol', { query: 'doub' })).toMatch(/^sums\..*: function double/)

      await bash(`sed -i ${retype} ${library}`)
      expect(await ask('diagnostics')).toMatch(complaint)
      expect(await ask('documentSymbol', { file_path: library })).toMatch(/^sums\..*: function double/)
      await use('read', { file_path: caller })
      expect(await use('edit', { file_path: caller, old_string: '(1)', new_string: '("1")' })).toContain('[No errors')
      expect(await use('write', { file_path: 'notes.txt', content: '' })).toMatch(/^Created .*notes\.txt\.$/)

      const [first] = (await serverIds())!
      await bash(`kill -KILL ${first}`)
      expect(await use('edit', { file_path: caller, old_string: '("1")', new_string: '(1)' })).toMatch(complaint)
      expect(await serverIds()).toEqual([expect.not.stringMatching(`^${first}$`)])
    })
  })
})

test('a server from the config checks edits, and one that is missing or broken is explained', async () => {
  const project = new Workbench({ 'a.broken': '', 'a.absent': '' }, { env: noDockerEnv })
  project.write('server.js', readFileSync(new URL('fixtures/publishing-server.js', import.meta.url)))
  const servers = {
    notes: { command: 'node', args: ['server.js'], extensionToLanguage: { '.txt': 'plaintext' } },
    broken: { command: 'sh', args: ['-c', 'echo no licence >&2; exit 7'], extensionToLanguage: { '.broken': 'x' } },
    absent: { command: 'absent-server', extensionToLanguage: { '.absent': 'x' } },
  }
  const rows = [
    { id: 'lsp', config: { servers } },
    { id: 'tool-lsp', config: { checkEdits: 'always' } },
  ]
  const work = async ({ use }) => {
    expect(await use('write', { file_path: 'a.txt', content: 'done\n TODO' })).toContain(
      'a.txt:2:2: warning: unfinished',
    )
    expect(await use('write', { file_path: 'a.txt', content: 'done' })).toContain('[No errors')
    const ask = (file_path: string, more = {}) =>
      use('lsp', { operation: 'hover', file_path, line: 1, character: 1, ...more })
    expect(await ask('a.broken')).toMatch(/^Error: sh has stopped \(exit code 7/)
    expect(await ask('a.absent')).toMatch(/^Error: absent-server is not installed/)
    expect(await ask('a.unknown')).toMatch(/^Error: No language server .* only for \.txt/)
    expect(await ask('b.txt')).toMatch(/^Error: .*b\.txt does not exist/)
    await use('write', { file_path: 'a.txt', content: 'done\n' })
    expect(await ask('a.txt', { line: 2 })).toMatch(/^Error: .*ends at line 1/)
    expect(await ask('a.txt', { line: 0 })).toMatch(/^Error: .*counting from 1/)
  }
  await project.session(work, { args: ['--patch', project.write('../patch.yml', JSON.stringify(rows))] })
})
