// Small plugins that stand in for a third party's, so that nothing is fetched.
import { dirname } from 'node:path'
import type { Scene } from './scene.ts'

/** `answer` is an expression over `ctx` and the call's `text`. */
function withTool(name: string, answer: string, inject: string[] = []): string {
  return `import { defineTool } from 'cordon-harness/sdk'
export const inject = ${JSON.stringify(['tools', ...inject])}
export function apply(ctx) {
  ctx.tools.register(defineTool({
    name: '${name}',
    description: 'Answers a text.',
    parameters: { text: { type: 'string', required: true } },
    output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
    execute: async ({ text }) => ${answer},
  }))
}`
}

/** Its tool answers with `PREFIX:TEXT`. To use `node:fs` is what puts a plugin in a worker. */
export function toolPlugin(name: string, cell: 'isolate' | 'worker', prefix: string = name): string {
  const opening = cell === 'worker' ? "import { existsSync } from 'node:fs'\nexistsSync('/')\n" : ''
  return opening + withTool(name, `'${prefix}:' + text`)
}

export const recallPlugin: string = withTool(
  'recall',
  "'Found ' + (await ctx.sessionQuery.searchSessions({ query: text })).items.at(-1).header.id",
  ['sessionQuery'],
)

/** Writes a package outside the workspace, and gives its folder. */
export function writePackage(scene: Scene, name: string, source: string, permissions: string[] = []): string {
  const manifest = { name, version: '1.0.0', type: 'module', exports: './index.js', cordon: { permissions } }
  const dsh = { bundle: { patch: './cordis.patch.yml' } }
  scene.write(`../${name}/package.json`, JSON.stringify({ ...manifest, dsh }))
  scene.write(`../${name}/cordis.patch.yml`, JSON.stringify([{ insert: [{ id: name, name: './index.js' }] }]))
  return dirname(scene.write(`../${name}/index.js`, source))
}

/** The flags that mount these packages from their folders. */
export function patchesOf(folders: string[]): string[] {
  return folders.flatMap((folder) => ['--patch', `${folder}/cordis.patch.yml`])
}

export function repeat<T>(length: number, make: (index: number) => T): T[] {
  return Array.from({ length }, (_, index) => make(index))
}
