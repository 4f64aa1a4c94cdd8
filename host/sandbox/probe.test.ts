import { expect, test } from 'vitest'
import { Project } from '../../tests/support/cli.ts'
import { describeBackends } from '../../tests/support/docker.ts'
import { chooseBackend } from './choose.ts'
import { probe } from './probe.ts'
import type { SandboxBackend } from './types.ts'

describeBackends('the probe', ({ name, env: backendEnv }) => {
  test('names the uid when the sandbox cannot write its workspace', async () => {
    const { workspace, home, env } = new Project({}, backendEnv)
    const options = { workspace, home, env }
    const backend = await chooseBackend({ ...options, requested: name, required: [] })
    await expect(probe(backend, options)).resolves.toBeUndefined()
    const locked: SandboxBackend = {
      ...backend,
      start: (spec) => backend.start({ ...spec, mounts: spec.mounts.map((mount) => ({ ...mount, write: false })) }),
    }
    await expect(probe(locked, options)).rejects.toThrow(/uid \d+ in the sandbox cannot write/)
  })
})
