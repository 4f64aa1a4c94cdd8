import { expect, test } from 'vitest'
import { everyFiber } from '../host/inspect/index.ts'
import { Project } from './support/cli.ts'
import { describeBackends } from './support/docker.ts'

describeBackends('cordon inspect', (backend) => {
  test('lists each plugin with a cell of its own, needs no key and keeps no session', async () => {
    const project = new Project({}, backend.env)
    const { code, stdout, stderr } = await project.cordon(['inspect', '--json'])
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' })
    const { host, sessions, runners } = JSON.parse(stdout)
    const fibers = everyFiber([...host, ...sessions[0].rows])
    const rows = Object.fromEntries(fibers.filter(({ kind }) => kind === 'row').map((row) => [row.id, row]))

    const cells = Object.values(rows)
      .filter(({ state }) => state !== 'disabled')
      .map((row) => row.cell ?? row.children[0].cell)
    expect(new Set(cells.map(({ id }) => id)).size).toBe(cells.length)
    for (const { cpuMs, heapBytes } of cells) expect(Math.min(cpuMs, heapBytes)).toBeGreaterThan(0)
    expect(rows['agent-loop']).toMatchObject({ state: 'active', cell: { kind: 'isolate', runner: 'built-ins' } })
    expect(rows['tool-fs'].bindings.fs).toEqual({ id: 'fs', uid: rows.fs.uid })
    expect(rows['tool-fs'].effects).toContain('tool read')
    const sandbox = `session ${sessions[0].id}`
    expect(rows.fs.children).toMatchObject([{ session: sessions[0].id, cell: { kind: 'worker', runner: sandbox } }])
    expect(runners.map(({ name }) => name)).toEqual(expect.arrayContaining(['built-ins', sandbox]))
    expect(project.sessionIds()).toEqual([])
  })
})

function troubled() {
  const project = new Project()
  const nested = `export function apply(ctx) {
    ctx.plugin({ name: 'x"]\\n%%{init}<b>\\x1b[2J', apply(ctx) { ctx.setInterval(() => {}, 1e6); ctx.inject(['absent'], function deep() {}) } })
  }`
  const waiting = (needs, offers) =>
    `export const inject = ['${needs}'], provide = '${offers}'; export function apply() {}`
  const args = [
    ...project.plugin('nested', nested),
    ...project.plugin('hen', waiting('egg', 'hen')),
    ...project.plugin('egg', waiting('hen', 'egg')),
    ...project.plugin('lonely', waiting('nobody', 'other')),
    ...project.plugin('broken', `export function apply() { throw new Error('no luck') }`),
    ...project.plugin('off', '', { disabled: true }),
  ]
  return { project, args }
}

test('the tree says why a plugin has not started, and shows the fibers inside a cell', async () => {
  const { project, args } = troubled()
  const { code, stdout } = await project.cordon(['inspect', ...args])
  expect(code).toBe(0)
  expect(stdout).toMatch(/hen .*\[pending\]\n.*cycle.*hen -> egg -> hen/)
  expect(stdout).toMatch(/lonely .*\[pending\]\n.*"nobody" \(nothing provides it\)/)
  expect(stdout).toMatch(/broken .*\[failed\]\n.*error: no luck/)
  expect(stdout).toMatch(/off .*\[disabled\]/)
  expect(stdout).toMatch(/nested .*\[active\] {2}cell \d+: isolate in community, \d+ ms CPU, [\d.]+ MB/)
  expect(stdout).toMatch(/effects: .*interval.*\n.*└─ deep {2}\[pending\].*\n.*"absent"/i)
  expect(stdout).not.toContain('\x1b')
})

test("in Mermaid, a plugin's text stays text", async () => {
  const { project, args } = troubled()
  const { stdout } = await project.cordon(['inspect', '--mermaid', ...args])
  const node = (id) => stdout.match(new RegExp(`(n\\d+)\\["${id}<br>`))[1]
  expect(stdout).toContain(`${node('tool-fs')} -->|"fs"| ${node('fs')}\n`)
  expect(stdout).toContain(`${node('hen')} --x `)
  const skeleton = stdout.replace(/"([^"<>%\n]|<br>)+"/g, 'T').trimEnd()
  const statement = /^ *(flowchart LR|end|subgraph s\d+\[T\]|n\d+(\[T\]| -\.- n\d+| -->\|T\| n\d+| --x n\d+w>T\]))$/
  expect(skeleton.split('\n').filter((line) => !statement.test(line))).toEqual([])
})

test('a preset that cannot start is shown, and leaves no session either', async () => {
  const project = new Project()
  project.write('../cordon-home/.agent-presets/mine/agent.cordis.yml', '- { name: ./gone.js, required: true }')
  const { code, stdout, stderr } = await project.cordon(['inspect', '--preset', 'mine'])
  expect(code).toBe(2)
  expect(stdout).toMatch(/\(preset mine\)\n.*gone\.js.*\[failed\]\n.*does not exist/)
  expect(stderr).toMatch(/gone\.js does not exist/)
  expect(project.sessionIds()).toEqual([])
})

test('a required row that waits is shown beside the cause, and the exit code is that of a run', async () => {
  const project = new Project()
  const group = { id: 'held', group: true, inject: ['db'], config: [{ id: 'inner', name: './db.js' }] }
  const { code, stdout, stderr } = await project.cordon([
    'inspect',
    ...project.plugin('db', `export const provide = 'db'; export function apply() { throw new Error('no luck') }`),
    ...project.plugin('user', `export const inject = ['db']; export function apply() {}`, { required: true }),
    ...['--patch', project.write('../plugins/group.yml', JSON.stringify([{ insert: [group] }]))],
  ])
  expect(code).toBe(2)
  expect(stderr).toMatch(/Row "user".*The row is required/)
  expect(stdout).toMatch(/db .*\[failed\]\n.*error: no luck/)
  expect(stdout).toMatch(/user .*\[pending\]\n.*its provider "db" is failed/)
  expect(stdout).toMatch(/inner .*\[pending\]\n.*Its group "held" has not started/)
  expect(stdout).not.toContain('Session ')
})

test('the web profile shows what a workspace gets, without the server', async () => {
  const { code, stdout, stderr } = await new Project().cordon(['inspect', '--profile', 'web'])
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' })
  expect(stdout).toMatch(/user-terminal .*\[active\]/)
  expect(stdout).not.toContain('web-app')
})
