import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { describe, expect, onTestFinished, test } from 'vitest'
import { bash, jsonLines, Project, testKey } from './support/cli.ts'
import { describeBackends } from './support/docker.ts'

const buggy = {
  'sum.js': 'export const sum = (a, b) => a - b\n',
  'sum.test.js': `import { sum } from './sum.js'\nif (sum(2, 3) !== 5) throw new Error('wrong sum')\nconsole.log('passed')\n`,
  'package.json': '{ "type": "module" }\n',
}

describeBackends('cordon run', ({ name, env }) => {
  test('makes a failing test pass', async () => {
    const project = new Project(buggy, env)
    const { code, stdout, stderr, results } = await project.run([
      { text: 'Running the test.', calls: [bash('node sum.test.js')] },
      {
        calls: [
          { name: 'glob', args: { pattern: '*.js' } },
          { name: 'grep', args: { pattern: 'const sum' } },
          { name: 'read', args: { file_path: 'sum.js' } },
        ],
      },
      { calls: [{ name: 'edit', args: { file_path: 'sum.js', old_string: 'a - b', new_string: 'a + b' } }] },
      { calls: [bash('node sum.test.js')] },
      { text: ['Fixed ', 'the sign.'] },
    ])
    expect({ code, stdout }, stderr).toEqual({ code: 0, stdout: 'Fixed the sign.\n' })
    expect(stderr).toContain('| Running the test.\n> bash node sum.test.js\n')
    expect(results[0]).toMatch(/wrong sum[^]*exit code: 1/)
    expect(results[1]).toContain('sum.test.js')
    for (const found of results.slice(2, 4)) expect(found).toContain('a - b')
    expect(results.at(-1)).toBe('passed')
    expect(project.read('sum.js')).toContain('a + b')
    expect(project.audit().find(({ type }) => type === 'sandbox').detail.backend).toBe(name)
  })

  test('bash and the file tools see the same files, /tmp included', async () => {
    const mark = `/tmp/mark-${crypto.randomUUID()}`
    const { results } = await new Project({}, env).calls([
      bash(`echo from-bash > ${mark}-a; echo here > here.txt`),
      { name: 'read', args: { file_path: `${mark}-a` } },
      { name: 'read', args: { file_path: 'here.txt' } },
      { name: 'write', args: { file_path: `${mark}-b`, content: 'from-write' } },
      bash(`cat ${mark}-b`),
    ])
    expect(results[1]).toContain('from-bash')
    expect(results[2]).toContain('here')
    expect(results[4]).toBe('from-write')
    expect(existsSync(`${mark}-a`)).toBe(false)
  })

  test('a file, a variable and a listener outside are out of reach until granted', async () => {
    const project = new Project({}, { ...env, CANARY: 'canary-variable' })
    const canary = project.write('../outside/canary.txt', 'canary-file')
    let visits = 0
    const server = createServer((_, response) => response.end(`canary-listener ${++visits}`))
    await once(server.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => void server.close())
    const address = `127.0.0.1:${(server.address() as AddressInfo).port}`
    const get = `fetch('http://${address}').then((r) => r.text()).then(console.log, (e) => console.log(e.message))`
    const probes = [
      bash(`cat ${canary}`),
      { name: 'read', args: { file_path: canary } },
      bash(`node --no-warnings -e "${get}"`),
      bash(`env; cat /proc/*/environ /proc/*/cmdline | tr '\\0' '\\n'`),
    ]

    const refused = await project.calls(probes)
    expect(refused.results).toHaveLength(4)
    expect(refused.results.join()).not.toMatch(/canary-(file|variable|listener)|redacted/)
    expect(refused.results[2]).toContain(`--allow-host ${address}`)
    expect(refused.results[3]).toContain('HOME=')
    expect(refused.stderr).toContain(`Refused: a command may not connect to ${address}`)
    expect(visits).toBe(0)

    project.policy({ rules: [{ for: 'command', allow: { paths: [canary] } }] })
    const { results, stderr } = await project.calls(probes, { args: ['--allow-host', address] })
    expect(results.slice(0, 3), stderr).toEqual(['canary-file', expect.stringContaining('canary-file'), 'canary-listener 1'])
  })
})

describe('the task and the answer', () => {
  test('the task may come from standard input', async () => {
    const project = new Project()
    const model = await project.model([{ text: 'ok' }])
    const { code, stdout } = await project.cordon(['run'], { input: '\ufeffsay ok\r\n' })
    expect({ code, stdout }).toEqual({ code: 0, stdout: 'ok\n' })
    const [system, user] = model.requests[0]!.body.messages
    expect(system!.content).toContain(`Workspace: ${project.workspace}`)
    expect(user!.content).toBe('say ok')
    expect(model.requests[0]!.headers.authorization).toBe(`Bearer ${testKey}`)
  })

  test('a local server needs only its URL and --model', async () => {
    const project = new Project()
    const model = await project.model([{ text: 'ok' }])
    const env = { DEEPSEEK_API_KEY: undefined, OPENAI_BASE_URL: model.url }
    expect(await project.cordon(['--profile', 'headless', '--model', 'qwen', 'hi'], { env })).toMatchObject({ code: 0 })
    expect(model.requests[0]!.body.model).toBe('qwen')
  })

  test('--json prints the events of the log', async () => {
    const project = new Project()
    const { stdout } = await project.calls([bash('echo hi')], { args: ['--json'] })
    const [header, ...events] = jsonLines(stdout)
    expect(header).toMatchObject({ type: 'session', id: project.sessionIds()[0] })
    expect(events).toEqual([...project.events(), expect.objectContaining({ type: 'summary' })])
  })

  test("the model's escapes never reach the terminal", async () => {
    const text = 'a\x1b[2Jb\x1b]0;title\x07c\x9b31md'
    const { stdout, stderr } = await new Project().run([{ text, calls: [bash(`printf '\\033[31mx'`)] }, { text }])
    expect(stdout).toBe('abcd\n')
    expect(stderr).not.toContain('\x1b')
  })

  test('--max-steps and --timeout exit 3', async () => {
    const project = new Project()
    const endless = await project.run(() => ({ calls: [bash('true')] }), { args: ['--max-steps', '2'] })
    expect([endless.code, endless.model.requests.length]).toEqual([3, 2])
    const silent = await project.run([{ hang: true }], { args: ['--timeout', '1'] })
    expect(silent).toMatchObject({ code: 3, stderr: expect.stringContaining('--timeout') })
  })

  test('SIGINT stops the command, closes the turn and exits 130', async () => {
    const project = new Project()
    await project.model([{ calls: [bash('touch started; sleep 600')] }])
    const { child, outcome } = project.start(['run', 'wait'])
    await expect.poll(() => existsSync(`${project.workspace}/started`), { timeout: 60_000 }).toBe(true)
    child.kill('SIGINT')
    expect((await outcome).code).toBe(130)
    expect(project.events().at(-1)).toMatchObject({ type: 'turn/end', data: { reason: { kind: 'aborted' } } })
  })
})

describe('bad input', () => {
  const oneLine = (stderr: string) => stderr.split('\n').filter((line) => line.startsWith('cordon: '))

  test.each([
    ['no key', ['run', 'hi'], /DEEPSEEK_API_KEY/],
    ['no task', ['run'], /no task/],
    ['an unknown flag', ['run', '--modle', 'x', 'hi'], /--modle.*--model/],
    ['an unknown preset', ['run', '--preset', 'standrd', 'hi'], /standrd.*standard/],
    ['an unknown command', ['rnu'], /rnu.*run/],
    ['a bad number', ['run', '--max-steps', 'ten', 'hi'], /--max-steps/],
    ['a missing workspace', ['run', '--workspace', 'nowhere', 'hi'], /nowhere/],
    ['a missing patch', ['run', '--patch', 'none.yml', 'hi'], /none\.yml/],
  ])('%s is exit 2 with one line', async (_, args, message) => {
    const { code, stdout, stderr } = await new Project().cordon(args)
    expect({ code, stdout }).toEqual({ code: 2, stdout: '' })
    expect(stderr).toMatch(message)
    expect(stderr).toMatch(/^cordon: .*\n$/)
  })

  test('a wrong key names the variable', async () => {
    const { code, stderr } = await new Project().run([{ status: 401, body: { error: { message: 'bad key' } } }])
    expect(code).toBe(2)
    expect(oneLine(stderr)).toEqual([expect.stringContaining('DEEPSEEK_API_KEY')])
  })

  test('a dead endpoint names the address', async () => {
    const { code, stderr } = await new Project().cordon(['run', 'hi'], { env: { DEEPSEEK_API_KEY: testKey } })
    expect(code).toBe(1)
    expect(oneLine(stderr)).toEqual([expect.stringMatching(/127\.0\.0\.1:1.*DEEPSEEK_BASE_URL/)])
    expect(stderr).not.toContain('    at ')
  })

  test('with no working sandbox, no request is made', async () => {
    const { code, stderr, model } = await new Project().run([{ text: 'ok' }], { args: ['--sandbox', 'docker'] })
    expect([code, model.requests.length]).toEqual([4, 0])
    expect(stderr).toMatch(/^cordon: No working sandbox.*\n$/)
  })

  test("the model's mistakes come back as errors that it can act on", async () => {
    const { code, results } = await new Project().calls([
      { name: 'bash', rawArguments: '{"command": "ls' },
      { name: 'bsah' },
      { name: 'bash', args: { command: 7 } },
      { name: 'read', args: { file_path: 'missing.txt' } },
    ])
    expect(code).toBe(0)
    expect(results).toEqual([
      expect.stringMatching(/^Error: .*not valid JSON/),
      expect.stringMatching(/^Error: .*no tool named "bsah".*bash/),
      expect.stringMatching(/^Error: .*command must be string/),
      expect.stringMatching(/^Error: .*missing\.txt/),
    ])
  })
})
