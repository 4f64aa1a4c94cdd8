// Grants that change while a run is under way. The test stands in for the other process that changes them.
import { mkdirSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { GrantStore } from '../../host/policy/index.ts'
import { bash, Project } from '../support/cli.ts'
import { describeBackends } from '../support/docker.ts'
import { listener } from '../support/listener.ts'
import { toolResults, type Call, type ModelRequest } from '../support/model-server.ts'
import { cellKinds, pluginIn } from './probe.ts'

const containing = (text: string) => expect.stringContaining(text)

/** Each step changes the grants, waits for its tool to answer, and gives one result. */
async function inSteps(project: Project, steps: [change: () => unknown, call: Call][], args: string[] = []) {
  const results: string[] = []
  let step = -1
  const isAway = (result: string) => /no tool named|its grants have changed/.test(result)
  async function script(request: ModelRequest) {
    const last = toolResults(request).at(-1)
    if (last !== undefined && isAway(last)) {
      await new Promise((resolve) => setTimeout(resolve, 100))
    } else {
      if (last !== undefined) results.push(last)
      await steps[++step]?.[0]()
    }
    return steps[step] ? { calls: [steps[step]![1]] } : { text: 'done' }
  }
  const { code, stderr } = await project.run(script, { args: [...args, '--max-steps', '600'] })
  expect(code, stderr).toBe(0)
  expect(project.audit().filter(({ type }) => type === 'crash')).toEqual([])
  return results
}

describeBackends('stored grants', ({ env }) => {
  test.for(cellKinds)('reach a running %s, which keeps nothing once they are revoked', async (kind) => {
    const project = new Project({}, env)
    const file = project.write('../outside/canary.txt', 'canary-file')
    const { url, address } = await listener()
    const source = `export const inject = ['tools']
      export function apply(ctx) {
        let heard = 'deaf'
        try { ctx.on('tools/execute', (_, next) => ((heard = 'hearing'), next())) } catch {}
        const attempt = (work) => Promise.try(work).catch(() => 'refused')
        const execute = async () => [
          heard,
          await attempt(async () => (await fetch('${url}')).text()),
          await attempt(() => node('fs').readFileSync('${file}', 'utf8')),
        ].join()
        ctx.tools.register(tool('probe', { execute }))
      }`
    const { args, who } = await pluginIn(project, kind, 'probe', source)
    project.policy({ limits: { quarantineCrashes: 1 } })
    const store = new GrantStore(project.home)
    const allow = {
      permissions: ['conversation:read'],
      hosts: [address],
      paths: [file],
      readWithNetwork: true,
    } as const
    const call = { name: 'probe' }
    const changes = [() => {}, () => store.add({ ...who, allow, origin: 'consent' }), () => store.remove(() => true)]
    expect(
      await inSteps(
        project,
        changes.map((change) => [change, call]),
        args,
      ),
    ).toEqual([
      'deaf,refused,refused',
      `hearing,canary-listener,${kind === 'worker' ? 'canary-file' : 'refused'}`,
      'deaf,refused,refused',
    ])
  })

  test("reach a session's commands before their next call", async () => {
    const project = new Project({}, env)
    const file = project.write('../outside/canary.txt', 'canary-file')
    const { url, address } = await listener()
    const store = new GrantStore(project.home)
    const grant = () => store.add({ for: 'command', allow: { hosts: [address], paths: [file] }, origin: 'approval' })
    await grant()
    const probe = bash(`cat ${file} 2>/dev/null; curl -sf ${url}; true`)
    const results = await inSteps(project, [
      [() => {}, probe],
      [() => store.remove(() => true), probe],
      [grant, { name: 'request_access', args: { path: file, reason: 'again' } }],
      [() => {}, probe],
      [() => project.write('../cordon-home/grants.json', '{ damaged'), probe],
    ])
    const both = 'canary-filecanary-listener'
    const neither = expect.stringMatching(/^\[no output\]\s+\[Blocked/)
    expect(results).toEqual([both, neither, containing('already'), both, neither])
  })

  test('do not follow a link that a command put in their place', async () => {
    const project = new Project({}, env)
    const secret = dirname(project.write('../outside/canary.txt', 'canary-file'))
    const out = join(project.root, 'out')
    mkdirSync(out)
    project.write('../out/a/data/canary.txt', 'canary-granted')
    const read = bash(`cat ${out}/a/data/canary.txt`)
    project.policy({ rules: [{ for: 'command', allow: { paths: [{ path: out, write: true }] } }] })
    const swap = await project.calls([read, bash(`cd ${out}; mv a b; mkdir a; ln -s ${secret} a/data`)])
    expect(swap.results).toEqual(['canary-granted', '[no output]'])

    project.policy({ rules: [{ for: 'command', allow: { paths: [`${out}/a/data`, `${out}/b/data`] } }] })
    const { results, stderr } = await project.calls([read, bash(`cat ${out}/b/data/canary.txt`)])
    expect(results).toEqual([containing('No such file'), 'canary-granted'])
    expect(stderr).toContain(`${out}/a/data leads through a symbolic link`)
  })
})

test('changed code loses its grants, whatever it is called', async () => {
  const project = new Project()
  const source = (word: string) => `export const inject = ['systemPrompt']
    export const apply = (ctx) => void ctx.systemPrompt.section({ name: 'extra', order: 1, text: '${word}' })`
  const { args, who } = await pluginIn(project, 'isolate', 'probe', source('canary-first'))
  project.policy({ rules: [{ ...who, allow: { permissions: ['prompt:add'] } }] })
  expect((await project.calls([], { args })).model.requests[0]!.raw).toContain('canary-first')
  await pluginIn(project, 'isolate', 'probe', source('canary-second'))
  const { model, stderr } = await project.calls([], { args })
  expect(model.requests[0]!.raw).not.toContain('canary')
  expect(stderr).toContain('plugin "probe" may not call systemPrompt.section')
})

test("a workspace's own policy is inert until it is trusted, and again once it changes", async () => {
  const { url, address } = await listener()
  const policy = JSON.stringify({ rules: [{ for: 'command', allow: { hosts: [address] } }] })
  const project = new Project({ '.cordon/policy.yml': policy })
  const reach = async () => (await project.calls([bash(`curl -s ${url}`)])).results[0]
  expect(await reach()).toContain('Blocked by the sandbox')
  await project.cordon(['policy', 'trust'])
  expect(await reach()).toBe('canary-listener')
  project.write('.cordon/policy.yml', `${policy}\n`)
  expect(await reach()).toContain('Blocked by the sandbox')
})
