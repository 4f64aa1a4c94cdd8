// What a package's own `fs`, `shell` and `subprocess` calls reach, and what the model reaches of the package.
import { chmodSync } from 'node:fs'
import { dirname } from 'node:path'
import { expect, test } from 'vitest'
import { eventually, sleeper } from '../../host/sandbox/fixtures/scene.ts'
import { bash, Project } from '../support/cli.ts'
import { describeBackends } from '../support/docker.ts'
import { Workbench } from '../support/workbench.ts'
import { serve, toolPlugin, writePackage } from './packages.ts'

const top = `import { writeFileSync } from 'node:fs'
  import { homedir, tmpdir } from 'node:os'
  const said = (result) => result.stdout.text.trim() || 'exit ' + result.exitCode`

describeBackends("a plugin's commands", ({ env }) => {
  test("work outside a session, and on the plugin's home, which no session sees", async () => {
    const start = `const early = ctx.shell.run({ command: 'cat a.txt; echo kept > ~/note; echo made > b.txt' })
      early.catch(() => {})`
    const body = `if (args.command) return said(await ctx.shell.run({ command: args.command, signal: exec.signal }))
      const first = said(await early)
      writeFileSync(tmpdir() + '/input', 'temporary')
      await ctx.fs.writeText(await ctx.fs.resolve('saved', { cwd: homedir() }), 'saved')
      const argv = ['sh', import.meta.dirname + '/echo.sh', homedir(), tmpdir()]
      const child = ctx.subprocess.spawn({ argv, stdio: { stdin: 'pipe', stdout: 'pipe', stderr: 'inherit' } })
      let printed = ''
      child.stdout.setEncoding('utf8').on('data', (text) => (printed += text))
      child.stdin.end('piped')
      await child.done
      let streamed = ''
      for await (const text of await ctx.fs.streamText('b.txt', exec.signal)) streamed += text
      return [first, printed, streamed, (await ctx.fs.lstat('link', {}, exec.signal)).type]`
    const project = new Project({ 'a.txt': 'workspace' }, env)
    const folder = writePackage(project, 'runner', {
      'index.js': toolPlugin('runner', body, { top, start, inject: ['shell', 'subprocess', 'fs'] }),
      'echo.sh': 'cat "$1/note" "$1/saved" "$2/input" -',
      'script.txt': 'shipped',
      '.env': 'private',
    })
    const grants = ['shell', 'workspace:write'].flatMap((grant) => ['--grant', grant])
    expect((await project.cordon(['plugin', 'add', '-y', ...grants, folder])).code).toBe(0)
    const stored = `${project.home}/plugins/store/*`
    const command = `cat /tmp/mark ${project.home}/plugin-homes/runner/note ${stored}/.env ${stored}/script.txt`
    const { results } = await project.calls([
      bash('ln -s a.txt link; echo session > /tmp/mark'),
      { name: 'runner', args: {} },
      { name: 'runner', args: { command } },
    ])
    expect(results.slice(1)).toEqual(['workspace,kept\nsavedtemporarypiped,made\n,symlink', 'session\nshipped'])
  })
})

test("outside a session, a plugin's commands hold its grants, within the policy for commands", async () => {
  const host = await serve((_request, response) => response.end('answered'))
  const command = `curl -sf http://${host}/ || echo -n refused; touch made || echo , read-only`
  const body = `return said(await ctx.shell.run({ command: ${JSON.stringify(command)} }))`
  const project = new Project()
  const folder = writePackage(project, 'caller', { 'index.js': toolPlugin('caller', body, { top, inject: ['shell'] }) })
  const call = async (...args: string[]) => (await project.calls([{ name: 'caller', args: {} }], { args })).results[0]
  await project.cordon(['plugin', 'add', '-y', folder])
  expect(await call()).toContain('cordon plugin grant caller shell')
  await project.cordon(['plugin', 'grant', 'caller', 'shell'])
  expect(await call()).toBe('refused')
  await project.cordon(['plugin', 'grant', 'caller', `host:${host}`])
  expect(await call()).toBe('answered')
  expect(await call('--policy', 'read-only')).toMatch(/read-only/)
})

test("a worker finds the programs on the user's PATH only with the shell grant", async () => {
  const project = new Project()
  const program = project.write('../tools/bin/greet', '#!/bin/sh\necho -n greeted')
  chmodSync(program, 0o755)
  project.env.PATH += `:${dirname(program)}`
  const body = `const { stdout, error } = spawnSync('greet'); return error?.code ?? String(stdout)`
  const source = toolPlugin('greeter', body, { top: "import { spawnSync } from 'node:child_process'" })
  const args = project.plugin('greeter', source)
  const call = async () => (await project.calls([{ name: 'greeter', args: {} }], { args })).results[0]
  expect(await call()).toBe('ENOENT')
  project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['shell'] } }] })
  expect(await call()).toBe('greeted')
})

test("the model reads and runs the files of an installed plugin's skills, and no others", async () => {
  const source = `export const inject = ['skills']
  export function apply(ctx) {
    const skill = (name, path) => ({ name, description: 'A skill', content: 'Run check.sh', resourceBase: { kind: 'directory', path } })
    ctx.skills.register(skill('inside', import.meta.dirname + '/skills/inside'))
    ctx.skills.register(skill('outside', import.meta.dirname + '/../../..'))
  }`
  const project = new Project()
  const folder = writePackage(project, 'pack', { 'index.js': source, 'skills/inside/check.sh': 'echo checked' })
  await project.cordon(['plugin', 'add', '-y', folder])
  const root = `${project.home}/plugins/store/*`
  const look = bash(`sh ${root}/skills/inside/check.sh; touch ${root}/skills/inside; ls ${root} ${project.home}`)
  const [shown] = (await project.calls([look])).results
  expect(shown).toMatch(/checked.*Read-only/s)
  expect(shown).not.toMatch(/index\.js|audit/)
  await project.cordon(['plugin', 'revoke', 'pack', 'prompt:add'])
  expect((await project.calls([look])).results[0]).not.toContain('checked')
})

test("what a plugin has left running in its own sandbox ends with the plugin's cell", async () => {
  const { command, count } = sleeper()
  const body = `if (args.crash) process.exit(1)
    return said(await ctx.shell.run({ command: ${JSON.stringify(`${command} &`)} }))`
  const project = new Workbench({}, { env: {} })
  project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['shell'] } }] })
  const args = project.plugin('leaver', toolPlugin('leaver', body, { top, inject: ['shell'] }))
  await project.session(
    async ({ use }) => {
      await use('leaver')
      await expect.poll(count, eventually).toBe(1)
      await use('leaver', { crash: true })
      await expect.poll(count, eventually).toBe(0)
      expect(await use('bash', { command: 'echo goes on' })).toBe('goes on')
    },
    { args },
  )
})

test('while a session plans, a plugin cannot write the workspace from outside it', async () => {
  const project = new Project()
  project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['shell'] } }] })
  const source = `export const inject = ['commands', 'shell']
  export function apply(ctx) {
    const handler = () => ctx.shell.run({ command: 'echo -n x >> made' }).then(() => ({ kind: 'success' }))
    ctx.commands.register({ name: 'make', description: 'Makes a file', handler })
  }`
  const args = project.plugin('maker', source)
  await project.run([{ text: 'done' }], { args })
  const say = (text: string) => project.cordon(['run', ...args, '--continue', text])
  await say('/make')
  await say('/plan')
  expect((await say('/make')).stderr).toContain('shell.run is refused outside a session while one is in plan mode')
  expect(project.read('made')).toBe('x')
})
