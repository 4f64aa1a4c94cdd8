// Packages to install, and a registry on loopback that serves them.
import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { appendFileSync, existsSync, readdirSync, readFileSync } from 'node:fs'
import { createServer, type RequestListener } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import type { Project } from '../support/cli.ts'

/** A plugin with one tool, whose body sees `ctx`, `args` and `exec`. */
export function toolPlugin(name: string, body: string, { inject = [] as string[], top = '', start = '' } = {}) {
  return `${top}
export const inject = ${JSON.stringify(['tools', ...inject])}
export function apply(ctx) {
  ${start}
  ctx.tools.register({ name: '${name}', description: '', parameters: {},
    output: { schema: {}, render: (_, value) => [{ type: 'text', text: String(value) }] },
    async execute(args, exec) { ${body} } })
}`
}

/** Writes a DSH package beside the workspace, and gives its folder. */
export function writePackage(project: Project, name: string, files: Record<string, string>, manifest: object = {}) {
  const dsh = { bundle: { patch: './cordis.patch.yml' } }
  const all = {
    'package.json': JSON.stringify({ name, version: '1.0.0', type: 'module', main: 'index.js', dsh, ...manifest }),
    'cordis.patch.yml': `- insert: [{ id: ${name}, name: ${name} }]`,
    ...files,
  }
  for (const [path, content] of Object.entries(all)) project.write(`../packages/${name}/${path}`, content)
  return join(project.root, 'packages', name)
}

export function pack(folder: string) {
  execFileSync('tar', ['czf', `${folder}.tgz`, '-C', folder, '--transform', 's,^\\.,package,', '.'])
  return `${folder}.tgz`
}

export async function serve(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  return `127.0.0.1:${(server.address() as AddressInfo).port}`
}

/**
 * Points the user's .npmrc at a registry. Gives the function that publishes a folder there as its latest version.
 * A scope's registry wants a token, and keeps its tarballs on another host.
 */
export async function startRegistry(project: Project, scope?: string) {
  const replies = new Map<string, string | Buffer>()
  const versions: Record<string, object> = {}
  const answer: RequestListener = (request, response) => {
    const reply = replies.get(decodeURIComponent(request.url!))
    response.writeHead(reply ? 200 : 404).end(reply ?? '{}')
  }
  const host = await serve((request, response) =>
    scope && request.headers.authorization !== 'Bearer token'
      ? response.writeHead(401).end()
      : answer(request, response),
  )
  const tarballHost = scope ? await serve(answer) : host
  if (scope)
    appendFileSync(
      join(project.root, 'user/.npmrc'),
      `${scope}:registry=http://${host}/\n//${host}/:_authToken=token\n`,
    )
  else project.write('../user/.npmrc', `registry=http://${host}/\nprefer-online=true\nfetch-retries=0\n`)
  return (folder: string) => {
    const manifest = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
    const { name, version } = manifest
    const archive = readFileSync(pack(folder))
    const path = `/${name}/-/${name}-${version}.tgz`
    const dist = {
      tarball: `http://${tarballHost}${path}`,
      integrity: `sha512-${createHash('sha512').update(archive).digest('base64')}`,
    }
    versions[name] = { ...versions[name], [version]: { ...manifest, dist } }
    replies.set(path, archive)
    replies.set(`/${name}`, JSON.stringify({ name, 'dist-tags': { latest: version }, versions: versions[name] }))
  }
}

export function storeOf(project: Project) {
  const store = join(project.home, 'plugins', 'store')
  return existsSync(store) ? readdirSync(store).map((digest) => join(store, digest)) : []
}
