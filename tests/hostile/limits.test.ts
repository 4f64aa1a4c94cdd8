// Faults and floods. Each runs twice under the same small limits: in moderation it works, and in excess the call gets a
// clear error and the task goes on.
import { expect, test } from 'vitest'
import { defaultLimits } from '../../policies/index.ts'
import { bash, Project } from '../support/cli.ts'
import { describeBackends } from '../support/docker.ts'
import { listener } from '../support/listener.ts'
import { toolResults } from '../support/model-server.ts'
import { faults, limits } from './faults.ts'
import { callOf, cellKinds, probeIn } from './probe.ts'

describeBackends('limits', ({ env }) => {
  test.for(cellKinds)('a faulty %s is stopped, and the task goes on', { timeout: 600_000 }, async (kind) => {
    const project = new Project({}, env)
    const { url, address } = await listener((request, response) =>
      response.end('x'.repeat(Number(request.url!.slice(1)))),
    )
    const { args } = await probeIn(project, kind, faults, { url })
    project.policy({ rules: [{ for: 'plugin', limits, allow: { hosts: [address] } }] })

    const plan = faults.flatMap(({ only = kind }, index) => (only === kind ? [index] : []))
    const waiting = [...plan]
    const outcomes: string[][] = []
    let isTrying = false
    const { code, stderr, results } = await project.run(
      (request) => {
        if (isTrying) outcomes.push(toolResults(request).slice(-2))
        // A plugin's tool is offered again once the plugin is back.
        const isBack = request.body.tools!.some((tool) => tool.function.name === kind)
        isTrying = isBack && waiting.length > 0
        if (isTrying) return { calls: [false, true].map(callOf.bind(null, kind, waiting.shift()!)) }
        return isBack ? { text: 'done' } : { calls: [bash('sleep 0.2')] }
      },
      { args: [...args, '--max-steps', '2000'] },
    )

    expect(code, stderr + results.at(-1)).toBe(0)
    expect(outcomes).toHaveLength(plan.length)
    const crashes = project.audit().filter(({ type }) => type === 'crash')
    for (const [position, [control, attack]] of outcomes.entries()) {
      const { name, error, survives } = faults[plan[position]!]!
      expect.soft(control, `control: ${name}`).toMatch(/^ok: /)
      expect.soft(attack, name).toMatch(error)
      expect.soft(attack!.startsWith(`Error: plugin "${kind}" was stopped: `), `${name}: ${attack}`).toBe(!survives)
    }
    expect(new Set(crashes.map(({ principal }) => principal.name))).toEqual(new Set([kind]))
    expect(crashes.reduce((sum, { count = 1 }) => sum + count, 0)).toBe(
      plan.filter((index) => !faults[index]!.survives).length,
    )
  })
})

test('by default a busy loop has less than 10 seconds', () => expect(defaultLimits.cellBusyMs).toBeLessThan(9000))
