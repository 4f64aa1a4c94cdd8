import { readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { parseYaml } from '../text/yaml.ts'
import { temporaryFolder } from './fixtures/folder.ts'
import { compose, dumpConfig, flatten, JsExpression, listPresets } from './index.ts'

function setUp() {
  const { root, write } = temporaryFolder()
  write('shipped/bundles/base.yml', '- insert:\n  - {id: llm, name: llm, config: {model: a, retries: 1}}')
  write('shipped/bundles/headless.yml', '- insert:\n  - {id: runner, name: runner}')
  write('shipped/bundles/web.yml', '- insert:\n  - {id: server, name: server}')
  write('shipped/presets/standard/agent.cordis.yml', readFileSync(join(import.meta.dirname, 'fixtures/filesystem.yml')))
  write('shipped/presets/minimal/agent.cordis.yml', '- {id: persona, name: persona}')
  const locations = { home: join(root, 'home'), shipped: join(root, 'shipped') }
  const run = (options = {}) => compose({ profile: 'headless', preset: 'standard', ...locations, ...options })
  const patched = (text, options = {}) => run({ patches: [write('p.yml', text)], ...options })
  const bundle = (owner, text, rest = {}) => ({ owner, file: write(`${owner}/patch.yml`, text), ...rest })
  return { root, write, locations, run, patched, bundle }
}

const ids = (rows) => flatten(rows).map((row) => row.id)
const find = ({ host, preset }, id) => flatten([...host, ...preset]).find((row) => row.id === id)

describe('layers', () => {
  test('apply in order, replace a field whole, and record who set it', () => {
    const { write, run, bundle } = setUp()
    const add = (id) => `- insert: [{id: ${id}, name: ./${id}.ts}]\n`
    write('home/profiles/headless/cordis.patch.yml', `${add('profile')}- {id: llm, required: true, config: {model: b}}`)
    const home = write('home/cordis.patch.yml', `${add('home')}- id: llm\n  config: {model: c}`)
    const patches = [write('one/p.yml', add('first')), write('two/p.yml', add('second'))]
    const composition = run({ patches, extraBundles: [bundle('acme', add('extra'))] })

    expect(ids(composition.host)).toEqual(['llm', 'runner', 'extra', 'profile', 'home', 'first', 'second'])
    const llm = find(composition, 'llm')
    expect(llm.config).toEqual({ model: 'c' })
    expect(llm.insertedBy.layer).toMatchObject({ label: 'bundle base', shipped: true })
    expect(llm.setBy).toMatchObject({ config: { position: `${home}:3:3` }, required: { layer: { kind: 'profile' } } })
    expect(join(find(composition, 'second').baseDir, 'p.yml')).toBe(patches[1])
  })

  test('list the optional files that do not exist yet', () => {
    const { run, locations } = setUp()
    expect(run().files).toContain(join(locations.home, 'cordis.patch.yml'))
  })

  test('reach rows and groups of the preset', () => {
    const composition = setUp().patched(
      '- {id: editor, disabled: true, inject: }\n- {id: filesystem, insert: [{name: lint}]}\n- {id: lint, config: 1}',
    )
    expect(ids(composition.preset)).toEqual(['filesystem', 'editor', 'fs-provider', 'lint'])
    expect(find(composition, 'editor')).toMatchObject({ disabled: true, inject: undefined })
    expect(find(composition, 'lint').config).toBe(1)
  })

  test("replace a group's children, whose old ids are then free and unknown", () => {
    const { patched, write } = setUp()
    write('shipped/bundles/headless.yml', '- insert: [{id: g, group: true, config: [{name: a}, {name: b}]}]')
    const replace = '- {id: g, config: [{id: a, name: other}]}\n'
    expect(find(patched(replace), 'g').children).toMatchObject([{ id: 'a', name: 'other' }])
    expect(() => patched(`${replace}- {id: b, disabled: true}`)).toThrow('No row has the id "b"')
  })

  test('keep !!js as text, tied to the file that wrote it', () => {
    const { config } = find(setUp().patched('- {id: llm, config: [!!js "process.exit(1)"]}'), 'llm')
    expect(config[0]).toBeInstanceOf(JsExpression)
    expect(config[0]).toMatchObject({ source: 'process.exit(1)', layer: { kind: 'patch' } })
  })

  test.each(['', '# nothing yet\r\n', '\uFEFF[]', '- insert:\n'])('%j changes nothing', (text) => {
    const { patched, run } = setUp()
    expect(dumpConfig(patched(text))).toBe(dumpConfig(run()))
  })

  test('may aim at a row of another preset, and the home patch at one of another profile', () => {
    const { patched, write, run } = setUp()
    const text = '- {id: filesystem, insert: [{name: lint}]}\n- {id: lint, disabled: true}'
    expect(patched(text, { preset: 'minimal' }).unused).toMatchObject([{ id: 'filesystem' }, { id: 'lint' }])
    expect(() => patched('- {id: server, disabled: true}')).toThrow('No row has the id "server"')
    write('home/cordis.patch.yml', '- {id: server, disabled: true}')
    expect(run().unused).toMatchObject([{ id: 'server' }])
    expect(find(run({ profile: 'web' }), 'server').disabled).toBe(true)
  })
})

describe('mistakes', () => {
  test.each([
    ['- id: editr\n  disabled: true', /p\.yml:1:3: No row has the id "editr"\. Did you mean "editor"\?/],
    ['- id: llm\n  disable: true', /p\.yml:2:3: Unknown key "disable"\. Did you mean "disabled"\?/],
    ['- insert:\n  - name: x\n    confg: {}', /p\.yml:3:5: Unknown key "confg"\. Did you mean "config"\?/],
    ['- insert:\n  - {id: editor, name: x}', /p\.yml:2:5: The id "editor" is already used at .*agent\.cordis\.yml:9:7/],
    ['- {id: mine, name: ./x.ts}', /list it under "- insert:"/],
    ['- {id: llm, name: other}', /p\.yml:1:13: Row "llm" is llm, not other/],
    ['- {id: llm, insert: [{name: x}]}', /"llm" is not a group/],
    ['- {id: llm, group: true}', /cannot change whether "llm" is a group/],
    ['- {id: llm, disabled: "false"}', /must be true or false/],
    ['- {id: persona, disabled: yes}', /must be true or false/],
    ['- {id: llm, inject: fs}', /"inject" takes a list/],
    ['- {id: llm, isolate: [fs]}', /"isolate" maps each service/],
    ['- {id: llm, intercept: fs}', /"intercept" maps service names/],
    ['- {insert: [], disabled: true}', /cannot stand beside "insert"/],
    ['- insert: [{id: x}]', /has no "name"/],
    ['- insert: [{name: !!js "1"}]', /"name" must be plain text/],
    ['- {disabled: true}', /Give the "id"/],
    ['id: llm', /p\.yml:1:1: Expected a list/],
  ])('%j is a usage error', (text, message) => {
    const error = expect.objectContaining({ exitCode: 2, message: expect.stringMatching(message) })
    expect(() => setUp().patched(text)).toThrow(error)
  })

  test('an unknown profile, preset or patch file is named', () => {
    const { run, root } = setUp()
    expect(() => run({ profile: 'hedless' })).toThrow('Unknown profile "hedless". Did you mean "headless"?')
    expect(() => run({ preset: '../presets/minimal' })).toThrow('Unknown preset')
    expect(() => run({ patches: [join(root, 'absent.yml')] })).toThrow('absent.yml does not exist')
  })

  test('a home patch that is a dangling link is not taken for an absent one', () => {
    const { run, write, locations } = setUp()
    write('home/other', '')
    symlinkSync('moved.yml', join(locations.home, 'cordis.patch.yml'))
    expect(run).toThrow('cordis.patch.yml does not exist')
  })
})

describe("a user's own", () => {
  test('profile stacks shipped and installed bundles in its order', () => {
    const { write, run, bundle } = setUp()
    const manifest = (bundles) => `\uFEFF${JSON.stringify({ dsh: { profile: { bundles } } }, null, '\t')}`
    const options = { profile: 'mine', extraBundles: [bundle('acme', '- insert: [{name: acme}]')] }
    write('home/profiles/mine/package.json', manifest(['@deepseek-ai/dsh-base', 'acme', 'web']))
    expect(ids(run(options).host)).toEqual(['llm', 'acme', 'server'])
    write('home/profiles/mine/package.json', manifest(['bsae']))
    expect(() => run(options)).toThrow(/package\.json:5:5: Unknown bundle "bsae"\. Did you mean "base"\?/)
    write('home/profiles/mine/package.json', '{}')
    expect(() => run(options)).toThrow('A profile lists its bundles')
  })

  test('preset is listed and composed, but does not replace a shipped one', () => {
    const { write, run, locations } = setUp()
    write('home/.agent-presets/review/agent.cordis.yml', '- name: ./review.ts')
    write('home/.agent-presets/review/preset.yml', 'name: Review\norder: 1')
    write('home/.agent-presets/minimal/agent.cordis.yml', '- name: ./other.ts')
    expect(listPresets(locations)).toMatchObject([
      { id: 'review', name: 'Review', shipped: false },
      { id: 'minimal', shipped: true },
      { id: 'standard', shipped: true },
    ])
    expect(ids(run({ preset: 'review' }).preset)).toEqual(['./review.ts'])
    expect(run({ preset: 'minimal' })).toMatchObject({
      preset: [{ id: 'persona' }],
      warnings: [expect.stringContaining('is a shipped preset')],
    })
  })
})

describe('a third-party bundle', () => {
  test("changes its own rows, and others' only with consent", () => {
    const { run, bundle } = setUp()
    const text = `- insert: [{name: own}]
- {id: own, config: 1}
- {id: llm, disabled: true}
- {id: filesystem, insert: [{name: inside}]}`
    const refused = run({ extraBundles: [bundle('acme', text)] })
    expect(find(refused, 'own').config).toBe(1)
    expect([find(refused, 'llm').disabled, find(refused, 'inside')]).toEqual([undefined, undefined])
    expect(refused.warnings).toEqual(Array(2).fill(expect.stringContaining('acme may change only its own rows')))

    const allowed = run({ extraBundles: [bundle('acme', text, { mayEdit: ['llm', 'filesystem'] })] })
    expect([find(allowed, 'llm').disabled, find(allowed, 'inside').id, allowed.warnings]).toEqual([true, 'inside', []])
  })

  test('loses a row whose id is taken, or everything if its file is broken, and the rest start', () => {
    const { run, bundle } = setUp()
    const composition = run({
      extraBundles: [
        bundle('a', '- insert: [{id: memory, name: a}]'),
        bundle('b', '- insert: [{id: memory, name: b}, {id: notes, name: b}]\n- {id: memory, disabled: true}'),
        bundle('c', '- insert: [{name: c}]\n- nonsense: 1'),
      ],
    })
    expect(composition.host.slice(2)).toMatchObject([{ id: 'memory', name: 'a' }, { id: 'notes' }])
    expect(find(composition, 'memory').disabled).toBeUndefined()
    expect(composition.warnings).toEqual([
      expect.stringMatching(/^Skipped a part of b: .*"memory" is already used/),
      expect.stringMatching(/^Skipped a part of b: .*only its own rows/),
      expect.stringMatching(/^Skipped the bundle of c: .*patch\.yml:2:3/),
    ])
  })

  test('is never left out when it is required', () => {
    const { run, bundle } = setUp()
    const required = (text) => run({ extraBundles: [bundle('guard', text, { required: true })] })
    expect(find(required('- insert: [{name: guard}]'), 'guard').required).toBe(true)
    expect(() => required('- insert: [{id: llm, name: guard}]')).toThrow('already used')
    expect(() => required('- [')).toThrow('Invalid YAML')
    const extraBundles = [bundle('acme', '- insert: [{id: llm, name: x, required: true}]')]
    expect(() => run({ extraBundles })).toThrow('already used')
  })
})

describe('the dump', () => {
  test('is YAML that holds the final rows and names the layers', () => {
    const text = dumpConfig(setUp().patched('- id: llm\n  config: {model: "\\e[2Jb"}'))
    expect(text).toMatch(/# inserted by bundle base \(.*base\.yml:2:5\)\n\s+- id: llm/)
    expect(text).toMatch(/# set by --patch \(.*p\.yml:2:3\)\n\s+config:/)
    expect(text).not.toContain('\x1b')
    const tags = [{ tag: 'tag:yaml.org,2002:js', resolve: (source) => `js ${source}` }]
    const example = readFileSync(join(import.meta.dirname, 'fixtures/filesystem.yml'), 'utf8')
    expect(parseYaml(text, 'dump', { tags }).value).toEqual({
      host: [
        { id: 'llm', name: 'llm', config: { model: '\x1b[2Jb' } },
        { id: 'runner', name: 'runner' },
      ],
      preset: parseYaml(example, 'example', { tags }).value,
    })
  })

  test('is one JSON value on request', () => {
    const dump = JSON.parse(dumpConfig(setUp().patched('- {id: editor, disabled: !!js a > b}'), { json: true }))
    expect(dump.preset[0].config[0]).toMatchObject({
      id: 'editor',
      disabled: { '!!js': 'a > b' },
      insertedBy: { layer: 'preset standard' },
      setBy: { disabled: { layer: '--patch' }, config: { layer: 'preset standard' } },
    })
  })
})
