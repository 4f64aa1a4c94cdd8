import { expect, test } from 'vitest'
import { Project } from '../support/cli.ts'
import { toolPlugin, writePackage } from './packages.ts'

const call = (name: string, args = {}) => ({ name, args })

test("the loader shows a package its own rows, and DSH's small services answer truly", async () => {
  const project = new Project()
  const body = `const failure = (work) => { try { work() } catch ({ message }) { return message } }
    const { loader, permissionPresets: presets } = ctx
    return JSON.stringify({
      rows: [...loader.entries()].map(({ id, disabled }) => disabled ? id + ' off' : id),
      own: [ctx.fiber.entry === loader.resolve('rows'), ctx.fiber.entry.options.config, await started, checked],
      goal: [typeof ctx.goals.get(exec.agent), failure(() => ctx.goals.create())],
      title: ctx.sessionTitle.get(exec.agent.session).title,
      presets: [presets.names, failure(() => presets.set(exec.agent.session, 'danger-full-access'))],
      failures: [() => loader.create({}), () => ctx.fiber.entry.update({}), () => ctx.sessionTitle.rename()].map(failure),
    })`
  const start = `started = ctx.loader.await().then(() => ctx.fiber.entry.fiber.state)
    ctx.invariants.register('rows', (_, fail) => { try { fail('odd') } catch ({ code }) { checked = code } })`
  const inject = ['goals', 'invariants', 'sessionTitle', 'permissionPresets']
  const folder = writePackage(project, 'rows', {
    'index.js': toolPlugin('rows', body, { inject, start, top: 'let started, checked' }),
    'cordis.patch.yml':
      '- insert: [{ id: rows, name: rows, config: { a: 1 } }, { id: spare, name: rows, disabled: true }]',
  })
  const { stdout, stderr } = await project.cordon(['plugin', 'add', '-y', folder, '--grant', 'conversation:read'])
  expect(stdout, stderr).toContain('--grant rows:other')
  const look = async () => JSON.parse((await project.calls([call('rows')])).results[0]!)
  expect(await look()).toEqual({
    rows: ['rows', 'spare off'],
    own: [true, { a: 1 }, 2, 'INVARIANT'],
    goal: ['undefined', 'goals.create is not supported by Cordon'],
    title: 'do the task',
    presets: [['workspace-write'], expect.stringContaining('permissionPresets.set of a mode other than')],
    failures: ['loader.create', 'loader.entry.update', 'sessionTitle.rename'].map(
      (name) => `${name} is not supported by Cordon`,
    ),
  })
  await project.cordon(['plugin', 'grant', 'rows', 'rows:other'])
  expect((await look()).rows).toEqual(expect.arrayContaining(['rows', 'llm-retry']))
})

test('a plugin whose start ends at a service that Cordon lacks keeps what it had added, unless it is a guard', async () => {
  const project = new Project()
  const source = toolPlugin('early', `return 'here'`, { inject: ['slots'] }).replace(/}$/, `ctx.slots.register('a') }`)
  const args = project.plugin('half', source)
  const { results, stderr } = await project.calls([call('early')], { args })
  expect(results).toEqual(['here'])
  expect(stderr).toContain("Skipped the rest of the plugin's start: slots.register is not supported")

  project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['tools:guard'] } }] })
  const guard = await project.calls([call('early')], { args })
  expect([guard.code === 0, guard.model.requests.length]).toEqual([false, 0])
  expect(guard.stderr).toContain('slots.register is not supported')
})
