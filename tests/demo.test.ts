import { readdirSync } from 'node:fs'
import { expect, test } from 'vitest'
import { Project } from './support/cli.ts'
import { describeBackends } from './support/docker.ts'

describeBackends('cordon demo', ({ name, env }) => {
  test('fixes the bug, shows both refusals, says that it is a replay and keeps nothing', async () => {
    const project = new Project({}, env)
    const { code, stdout, stderr } = await project.cordon(['demo'], { env: { TMPDIR: project.workspace } })
    expect(code, stderr).toBe(0)
    expect(stdout).toContain('The model is a replay')
    expect(stdout).toContain(`from FAIL to PASS (sandbox: ${name})`)
    expect(stdout.match(/^ {2}yes /gm)).toHaveLength(3)
    expect(stderr).toMatch(/plugin "snoop" may not connect to 127\.0\.0\.1/)
    expect(readdirSync(project.workspace)).toEqual([])
  })
})
