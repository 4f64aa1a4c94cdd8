import { join } from 'node:path'
import { expect } from 'vitest'
import type { Project } from '../support/cli.ts'
import type { Model } from '../support/model-server.ts'
import { rebuiltBodies } from '../support/models.ts'

export const logOf = (project: Project, id = project.sessionIds()[0]!) =>
  join(project.home, 'sessions', id, 'events.jsonl')

export const dataOf = (events, type: string) => events.filter((event) => event.type === type).map(({ data }) => data)

/** The flags that give a row of the host its configuration. */
export const configure = (project: Project, id: string, config: object) => [
  '--patch',
  project.write(`../${id}.yml`, JSON.stringify([{ id, config }])),
]

/** Grants these permissions to every plugin that the test mounts. */
export const grant = (project: Project, ...permissions: string[]) =>
  project.policy({ rules: [{ for: 'plugin', allow: { permissions } }] })

/** The only session's log alone gives the bytes of every request that these models received. */
export function expectRebuilt(project: Project, ...models: Model[]) {
  expect(rebuiltBodies(logOf(project))).toEqual(models.flatMap(({ requests }) => requests.map(({ raw }) => raw)))
}

/** Cordon's own last word on a run that failed. */
export const complaint = (stderr: string) => stderr.match(/^cordon: .*$/m)?.[0]

/** The source of a tool that takes any arguments and gives text. */
export const tool = (name: string, execute: string, more = '') => `ctx.tools.register({
  name: '${name}', description: 'For a test.', parameters: { type: 'object' }, ${more}
  output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
  execute: ${execute},
})`
