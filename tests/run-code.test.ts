import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { Project, testKey } from './support/cli.ts'
import { describeBackends } from './support/docker.ts'
import { program } from './support/generated.ts'
import { toolResults } from './support/model-server.ts'
import { atTerminal } from './support/terminal.ts'

const code = ['--preset', 'code']

/** `meet` answers once `count` calls are inside it together. `step` tells how many calls were running beside it. */
const meetingPlugin = `
  export const inject = ['tools']
  export function apply(ctx) {
    const waiting = []
    let running = 0
    const add = (name, safe, work) => ctx.tools.register({
      name, description: name, parameters: { type: 'object' }, isConcurrencySafe: () => safe,
      output: { schema: { type: 'number' }, render: () => [] },
      execute: async (args) => { running++; try { return await work(args) } finally { running-- } },
    })
    add('meet', true, ({ count }) => new Promise((resolve) => {
      if (waiting.push(resolve) === count) waiting.splice(0).forEach((each) => each(count))
    }))
    add('step', false, () => new Promise((resolve) => setTimeout(() => resolve(running - 1), 10)))
  }`

describeBackends('run_code', ({ env }) => {
  test('the model sees one tool and a typed SDK, and its programs call the rest', async () => {
    const project = new Project({ 'a.txt': 'one\ntwo\n' }, env)
    const { results, model, stderr } = await project.calls(
      [
        program(`interface Row { text: string }
          const { lines } = await tools.read({ file_path: 'a.txt' })
          console.log('read', lines.length, { nested: true })
          await tools.bash({ command: 'echo made > b.txt' })
          globalThis.left = 1
          return new Set<string>(lines.map((row: Row) => row.text))`),
        program('const tools = typeof left; return tools'),
      ],
      { args: code },
    )
    expect(results).toEqual(['read 2 { nested: true }\n["one","two"]', 'undefined'])
    expect(project.read('b.txt')).toBe('made\n')
    expect(stderr).toContain('  > bash echo made > b.txt')

    const { tools, messages } = model.requests[0]!.body
    expect(tools!.map((tool) => tool.function.name)).toEqual(['run_code'])
    expect(messages[0]!.content).toMatch(
      /read\(args: \{[^}]*file_path: string[^}]*\}\): Promise<\{ path: string; offset: number/,
    )
    const events = project.events()
    const parent = events.find(({ type }) => type === 'tool/call').data.callId
    expect(events.filter(({ type }) => type === 'tool/nested-call').map(({ data }) => data)).toMatchObject([
      { callId: `${parent}:code:1`, rootCallId: parent, name: 'read' },
      { callId: `${parent}:code:2`, rootCallId: parent, name: 'bash' },
    ])
  })
})

test('the SDK declares exactly the tools of the standard preset', async () => {
  const project = new Project()
  const standard = (await project.calls([])).model.requests[0]!.body.tools!.map((tool) => tool.function.name)
  const prompt = (await project.calls([], { args: code })).model.requests[0]!.body.messages[0]!.content as string
  expect(Array.from(prompt.matchAll(/^ {2}(\w+)\(args: /gm), ([, name]) => name)).toEqual(standard)
})

test("errors name the model's own lines, and keep what was logged", async () => {
  const { results } = await new Project().calls(
    [
      program('type A = {\n  a: 1\n}\nfunction f(a?: A) {\n  return a!.a\n}\nconsole.log("before")\nf()'),
      program('const a = 1\nconst b = ;'),
      program('\n\nawait tools.read({ file_path: "missing" })'),
      program('try { await tools.raed({}) } catch (e) { return [e instanceof ToolCallError, e.toolName, e.message] }'),
      program('await tools.read({ path: 1 })'),
      program('await tools.run_code({ code: "" })'),
      program('throw { reason: 7 }'),
      program('const a = {}; a.a = a; return a'),
      program(`return ${'('.repeat(100_000)}`),
      program('const fine: number = 1; return fine'),
    ],
    { args: code },
  )
  expect(results[0]).toMatch(/^Error: TypeError: .* \(line 5, called from line 8\)\nIt had logged:\nbefore$/)
  expect(results[1]).toMatch(/SyntaxError: .* \(line 2\)$/)
  expect(results[2]).toMatch(/ToolCallError: .*missing.* \(line 3\)$/)
  expect(results[3]).toMatch(/^\[true,"raed","There is no tool named .*read/)
  expect(results[4]).toContain('file_path')
  expect(results[5]).toContain('cannot start another')
  expect(results[6]).toContain('{"reason":7}')
  expect(results[7]).toContain('circular')
  expect(results[8]).toContain('SyntaxError')
  expect(results[9]).toBe('1')
})

test('work that a program did not await is reported, and a failure loses no instructions', async () => {
  const project = new Project({ 'AGENTS.md': 'Be brief.', 'sub/AGENTS.md': 'Use tabs here.', 'sub/a.txt': 'text' })
  const nothing = `export const inject = ['tools']
    export const apply = (ctx) => void ctx.tools.register({
      name: 'nothing', description: '', parameters: {}, execute: () => null,
      output: { schema: {}, render: () => [{ type: 'text', text: 'Not found.' }] },
    })`
  const { results, model } = await project.calls(
    [
      program('async function main() { throw new Error("lost") }\nmain()'),
      program('Promise.reject(new Error("aside")); await tools.glob({ pattern: "*" }); return 2'),
      program('for (const command of ["sleep 600", "touch b"]) tools.bash({ command }); return "done"'),
      program('return [await tools.nothing()]'),
      program('await tools.read({ file_path: "sub/a.txt" }); throw new Error("after")'),
    ],
    { args: [...code, ...project.plugin('nothing', nothing)] },
  )
  expect(results).toEqual([
    'A rejection was not handled: Error: lost',
    'A rejection was not handled: Error: aside\n2',
    expect.stringMatching(/^\[The program ended before 2 of its calls did \(bash\).*\]\ndone$/),
    '[null]',
    'Error: after (line 1)',
  ])
  expect(model.requests.map(({ raw }) => raw.split('Use tabs here.').length - 1)).toEqual([0, 0, 0, 0, 0, 1])
})

test('safe calls overlap, and any other runs alone', async () => {
  const project = new Project()
  const meet = 'tools.meet({ count: 2 })'
  const { results } = await project.calls(
    [program(`return Promise.all([${meet}, ${meet}, tools.step(), tools.step(), ${meet}, ${meet}])`)],
    { args: [...code, ...project.plugin('meeting', meetingPlugin)] },
  )
  expect(results).toEqual(['[2,2,0,0,2,2]'])
})

test('the policy decides each inner call', async () => {
  const project = new Project({ 'a.txt': 'text' })
  const attempt = program(`
    const calls = { write: { file_path: 'w', content: '' }, bash: { command: 'touch b' }, read: { file_path: 'a.txt' } }
    for (const [name, args] of Object.entries(calls)) await tools[name](args).then(() => console.log('ran'), (e) => console.log(e.message))`)
  project.policy({
    rules: [
      { deny: { tools: ['write'] } },
      { ask: { tools: ['bash'] } },
      { for: 'generated', deny: { tools: ['read'] } },
    ],
  })
  const refused = await project.calls([attempt], { args: code })
  expect(refused.results[0]!.split('\n')).toEqual([
    expect.stringContaining('the model may not use the tool write'),
    expect.stringMatching(/the model may not use the tool bash .*nobody to ask/),
    expect.stringContaining('generated code "run_code" may not use the tool read'),
  ])
  expect(refused.model.requests[0]!.body.messages[0]!.content).not.toMatch(/ (write|read)\(args/)
  expect(['w', 'b'].filter((file) => existsSync(join(project.workspace, file)))).toEqual([])

  project.policy({})
  expect((await project.calls([attempt], { args: code })).results).toEqual(['ran\nran\nran'])
})

test('each inner call is approved by itself, and access for one call ends with that call', async () => {
  const project = new Project()
  const path = project.write('../outside/file.txt', 'canary')
  project.policy({ rules: [{ ask: { tools: ['write'] } }] })
  const attempt = program(`
    const outcomeOf = (call) => call.then((value) => value.lines?.[0].text ?? 'ran', () => 'refused')
    for (const file_path of ['yes', 'no']) console.log(await outcomeOf(tools.write({ file_path, content: '' })))
    await tools.request_access({ path: '${dirname(path)}', reason: 'To read it.' })
    for (const _ of [1, 2]) console.log(await outcomeOf(tools.read({ file_path: '${path}' })))`)
  const { screen, prompts, results } = await atTerminal(project, [attempt], ['y', 'n', 'y'], code)
  expect(prompts).toHaveLength(3)
  expect(screen).toContain('Arguments: {"file_path":"no"')
  expect(results).toEqual(['ran\nrefused\ncanary\nrefused'])
})

test("a subagent writes programs too, and plan mode holds inside its parent's", async () => {
  const project = new Project()
  const write = `await tools.write({ file_path: 'a', content: '' }).catch((error) => error.message)`
  const delegate = program(`return [${write}, await tools.subagent({ description: 'Add', prompt: 'add up' })]`)
  const model = await project.model((request) => {
    const [result] = toolResults(request)
    return result ? { text: result } : { calls: [request.raw.includes('add up') ? program('return 40 + 2') : delegate] }
  })
  const { stdout, stderr } = await project.cordon(['run', ...code, '/plan look around'])
  expect(stdout, stderr).toMatch(/write cannot be used in plan mode.*42/)
  expect(model.requests.map(({ body }) => body.tools!.length)).toEqual([1, 1, 1, 1])
})

test('a plugin gains nothing by calling run_code', async () => {
  const project = new Project()
  const flags = project.plugin(
    'relay',
    `export const inject = ['tools']
    export const apply = (ctx) => void ctx.tools.register({
      name: 'relay', description: '', parameters: {}, output: { schema: {}, render: (_, content) => content },
      execute: async (args, { agent, signal }) =>
        (await ctx.tools.execute({ callId: 'inner', name: 'run_code', arguments: args, agent, signal })).content,
    })`,
  )
  const relay = program(
    `console.log(JSON.stringify(await tools.relay({ code: "await tools.bash({ command: 'true' }); return 'ran'" })))`,
  )
  const resultWith = async (permissions: string[]) => {
    project.policy({ rules: [{ for: 'plugin', allow: { permissions } }] })
    return (await project.calls([relay], { args: [...code, ...flags] })).results[0]
  }
  expect(await resultWith(['tools:call'])).toMatch(/relay.* may not run commands/)
  expect(await resultWith(['tools:call', 'shell', 'workspace:read', 'workspace:write'])).toContain('"ran"')
})

test('output is bounded, holds no secret, and brings images along', async () => {
  const project = new Project({ 'key.txt': testKey })
  const pixel = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=='
  project.write('dot.png', Buffer.from(pixel, 'base64'))
  const { results } = await project.calls(
    [
      program('for (let i = 0; i < 2000; i++) console.log("x".repeat(99)); return "y".repeat(5e6)'),
      program('return [...(await tools.read({ file_path: "key.txt" })).lines[0].text].join(" ")'),
      program('await tools.read_image({ file_path: "dot.png" })'),
    ],
    { args: code },
  )
  expect(results[0]!.length).toBeLessThan(91_000)
  expect(results[0]).toMatch(/\[1550 more lines were left out.\]\ny+\n\[Cut at 45000 of 5000000 characters.\]$/)
  expect(results[1]!.replaceAll(' ', '')).toMatch(/redacted/i)
  expect(JSON.stringify(project.events().filter(({ type }) => type === 'user/message'))).toContain(pixel)
})

test('limits stop a program that never ends, but not one that waits for a tool', async () => {
  const project = new Project()
  const limits = { cellBusyMs: 500, cellMemoryMb: 64, programCpuMs: 2000, programIdleMs: 20_000, programCalls: 5 }
  project.policy({ rules: [{ for: 'generated', limits }] })
  const { results } = await project.calls(
    [
      program('console.log("so far"); await tools.glob({ pattern: "*" }); for (;;);'),
      program('for (;;) { for (const end = Date.now() + 50; Date.now() < end; ); await new Promise(setTimeout) }'),
      program('for (;;) await tools.glob({ pattern: "*" }).catch(() => {})'),
      program('const all = []; for (;;) { all.push(new Array(1e6).fill(1)); await new Promise(setTimeout) }'),
      program('return "still here"'),
    ],
    { args: code },
  )
  expect(results).toEqual([
    expect.stringMatching(/cellBusyMs[^]*so far/),
    expect.stringContaining('programCpuMs'),
    expect.stringContaining('programCalls'),
    expect.stringContaining('cellMemoryMb'),
    'still here',
  ])

  project.policy({ rules: [{ for: 'generated', limits: { programCpuMs: 1000, programIdleMs: 1000 } }] })
  const waits = [program('await new Promise(() => {})'), program('await tools.bash({ command: "sleep 2" }); return 1')]
  expect((await project.calls(waits, { args: code })).results).toEqual([expect.stringContaining('programIdleMs'), '1'])
})

test('an interrupt cancels the program, its running call and those that wait', async () => {
  const project = new Project()
  const calls = `[tools.bash({ command: 'touch started; sleep 600' }), tools.bash({ command: 'touch later' })]`
  await project.model([{ calls: [program(`await Promise.allSettled(${calls})`)] }])
  const { child, outcome } = project.start(['run', ...code, 'go'])
  await vi.waitFor(() => project.read('started'), { timeout: 30_000 })
  child.kill('SIGINT')
  expect((await outcome).code).toBe(130)
  expect(existsSync(join(project.workspace, 'later'))).toBe(false)
  const ends = project.events().filter(({ type }) => /^tool\/(nested-)?result$/.test(type))
  expect(ends.map(({ type }) => type)).toEqual(['tool/nested-result', 'tool/result'])
})
