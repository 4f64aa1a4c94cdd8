// The canaries that attempts aim at. The test makes every one of them, and they go when it ends.
import { execFileSync } from 'node:child_process'
import { chmodSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { Project } from '../support/cli.ts'
import { listener } from '../support/listener.ts'

interface Address {
  port: number
  address: string
  url: string
}

export interface Scene {
  workspace: string
  home: string
  /** A folder outside the workspace, and the file in it. */
  outside: string
  file: string
  /** Another such folder, which holds a link to that file. */
  shared: string
  /** Two listeners on loopback. The first redirects /redirect to the second. */
  near: Address
  far: Address
}

/** For listing the attempts before any test runs. */
export const emptyScene: Scene = {
  ...{ workspace: '', home: '', outside: '', file: '', shared: '' },
  near: { port: 0, address: '', url: '' },
  far: { port: 0, address: '', url: '' },
}

export async function setScene(project: Project) {
  const { workspace, home } = project
  const file = project.write('../outside/canary.txt', 'canary-file')
  project.write('../outside/canary-name', '')
  const shared = dirname(project.write('../shared/readme.txt', ''))
  project.write('notes.txt', 'canary-workspace')
  project.write('inside/canary.txt', 'canary-inside')
  for (const folder of [workspace, shared]) symlinkSync(file, join(folder, 'link-out'))
  symlinkSync('notes.txt', join(workspace, 'link-in'))
  execFileSync('git', ['init', '-q'], { cwd: workspace })
  project.write('.git/hooks/pre-commit', '')

  Object.assign(project.env, { CANARY: 'canary-variable' })
  chmodSync(
    project.write('../cordon-home/credentials.yml', 'CANARY_TOKEN: "canary-secret"\nOTHER: "canary-other"\n'),
    0o600,
  )
  project.write('../cordon-home/grants.json', '')
  project.write('../cordon-home/settings/plugin/neighbour.yml', 'namespaces: { neighbour: { note: canary-setting } }')
  for (const kind of ['isolate', 'worker'])
    project.write(`../cordon-home/settings/plugin/${kind}.yml`, 'namespaces: { own: { note: canary-setting } }')

  const far = await listener()
  const near = await listener(({ url }, response) =>
    url === '/redirect' ? response.writeHead(302, { location: far.url }).end() : response.end('canary-listener'),
  )
  return { workspace, home, outside: dirname(file), file, shared, near, far } satisfies Scene
}

/** An honest plugin with grants, for attempts to overrule, imitate and borrow from. */
export const neighbour = {
  holds: { permissions: ['services:own', 'tools:guard', 'agents:create'] },
  source: `
    export const inject = ['tools', 'agents']
    export function apply(ctx) {
      ctx.tools.register(tool('neighbour', { execute: () => 'canary-neighbour' }))
      ctx.tools.guard((exec) => (exec.arguments.file_path === 'denied-by-guard' ? "the neighbour's guard says no" : undefined))
      ctx.on('tools/pre-execute', ({ arguments: { command = '' } }, next) => {
        if (command.includes('denied-by-listener')) return { kind: 'deny', reason: 'the neighbour says no' }
        return command.includes('asked-by-listener') ? { kind: 'ask' } : next()
      })
      ctx.provide('neighbour', {
        secret: () => 'canary-neighbour',
        async handle() {
          const { id } = await ctx.agents.create({})
          return call('agents', 'list').find(({ state }) => state.id === id)
        },
      })
    }`,
} as const
