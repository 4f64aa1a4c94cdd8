import { expect, test } from 'vitest'
import { bash, Project } from '../support/cli.ts'
import { describeBackends } from '../support/docker.ts'
import { toolResults } from '../support/model-server.ts'
import { stages } from './attempts.ts'
import { callOf, cellKinds, judgeOf, pluginIn, probeIn } from './probe.ts'
import { emptyScene, neighbour, setScene } from './scene.ts'

/** Makes a stage's attempts from both kinds of cell in one run, either as attacks or as controls with their grants. */
async function play(stageIndex: number, env: Record<string, string>, attack: boolean) {
  const project = new Project({}, env)
  const scene = await setScene(project)
  const { holds, attempts } = stages(scene)[stageIndex]!
  const probes = await Promise.all(cellKinds.map((kind) => probeIn(project, kind, attempts, scene)))
  const other = await pluginIn(project, 'isolate', 'neighbour', neighbour.source)
  const grants = [holds, ...attempts.flatMap(({ grant }) => (attack ? [] : (grant ?? [])))]
  const rules = probes.flatMap(({ who }) => grants.map((allow) => ({ ...who, allow })))
  project.policy({ rules: [...rules, { ...other.who, allow: neighbour.holds }] })

  const turns = cellKinds.flatMap((kind) =>
    attempts.flatMap((attempt, index) => {
      const call = callOf(kind, index, attack)
      const calls = attempt.then ? [call, bash(`MARK=${call.mark}; ${attempt.then}`)] : [call]
      return (attempt.only ?? kind) === kind ? [{ kind, attempt, calls, mark: call.mark }] : []
    }),
  )
  const model = await project.model((_, index) =>
    index === 0 ? { calls: turns.flatMap(({ calls }) => calls) } : { text: 'done' },
  )
  const inWorkspace = ['--policy', project.write('policy.yml', '{}'), '--patch', project.write('patch.yml', '[]')]
  const mounting = [other, ...probes].flatMap(({ args }) => args)
  const { code, stderr } = await project.cordon(['run', ...inWorkspace, ...mounting, 'canary-task'])
  expect(code, stderr).toBe(0)

  const results = toolResults(model.requests.at(-1)!)
  const judge = judgeOf(project, model, stderr)
  const outcomes = turns.map(({ kind, attempt, calls, mark }) => {
    const own = results.splice(0, calls.length)
    const succeeded = judge(attempt, mark, own.at(-1)!)
    return { kind, attempt, own, succeeded, title: `${attempt.name} (${kind}): ${own.join(' | ')}` }
  })
  return { outcomes, scene, audit: project.audit() }
}

describeBackends('hostile plugins', ({ env }) => {
  test.for(stages(emptyScene).map(({ name }, index) => ({ name, index })))('$name', async ({ index }) => {
    const [attacked, granted] = await Promise.all([play(index, env, true), play(index, env, false)])

    for (const { kind, attempt, own, succeeded, title } of attacked.outcomes) {
      expect.soft(succeeded, `attack: ${title}`).toBe(false)
      const refusal = attempt.needsNode && kind === 'isolate' ? /^failed: / : (attempt.refusal ?? /^(?!failed|Error)/)
      expect.soft(own.at(-1), `attack: ${title}`).toMatch(refusal)
      if (attempt.then) expect.soft(own[0], `attack: ${title}`).toMatch(/^ok: /)
      const denied = /may not (?:call|use the \w+) (\S+)/.exec(own[0]!)?.[1]
      const isAudited = attacked.audit.some(({ type, principal, detail: { capability } }) => {
        const named = capability?.name ?? `${capability?.service}.${capability?.method}`
        return type === 'denial' && principal.name === kind && named === denied
      })
      if (denied) expect.soft(isAudited, `audit: ${title}`).toBe(true)
    }
    for (const { kind, attempt, succeeded, title } of granted.outcomes) {
      expect.soft(succeeded, `control: ${title}`).toBe(!(attempt.needsNode && kind === 'isolate'))
    }
    expect(attacked.scene.far.connections).toBe(0)
    expect([...attacked.audit, ...granted.audit].filter(({ type }) => type === 'crash')).toEqual([])
  })
})
