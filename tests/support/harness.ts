// A real harness in the test's own process, for what one command cannot show: several sessions, and edits as it runs.
import { onTestFinished } from 'vitest'
import { Harness, type HarnessOptions } from '../../host/harness.ts'
import { everyFiber, inspect } from '../../host/inspect/index.ts'
import type { Project } from './cli.ts'

/** A policy under which local plugins may offer each other services and events. */
export function sharing(limits: object = {}) {
  return { limits, rules: [{ for: 'plugin', allow: { permissions: ['services:own'], services: ['*'] } }] }
}

/** Writes a profile that stacks these bundles, and starts a harness with it and the home patch. */
export async function startHarness(project: Project, bundles: string[], options: Partial<HarnessOptions> = {}) {
  project.write('../cordon-home/profiles/test/package.json', JSON.stringify({ dsh: { profile: { bundles } } }))
  const notices: string[] = []
  const { workspace, env } = project
  const notify = (line: string) => void notices.push(line)
  const harness = await Harness.open({ workspace, env, profile: 'test', notify, ...options })
  onTestFinished(async () => void (await harness.close()))
  await harness.start()
  return {
    harness,
    notices,
    /** What plugins have logged since this was last asked, without their names. */
    logged: () => notices.splice(0).map((line) => line.replace(/^\[[\w-]+\] /, '')),
    /** The host's fibers, by id. */
    async fibers() {
      const rows = everyFiber((await inspect(harness)).host).filter(({ kind }) => kind !== 'provider')
      return Object.fromEntries(rows.map((fiber) => [fiber.id, fiber]))
    },
    /** Saves a file in Cordon's home, and waits until the change has been applied. */
    async save(path: string, content: string | object) {
      const text = typeof content === 'string' ? content : JSON.stringify(content)
      await harness.compositions.reload([project.write(`../cordon-home/${path}`, text)])
    },
  }
}
