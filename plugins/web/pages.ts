// The client's files. They are read once and looked up by name, so no path in a request reaches the file system.
import { readdirSync, readFileSync } from 'node:fs'
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http'
import { extname, join, relative } from 'node:path'
import { pathOf, type Refusal } from './door.ts'
import { framePath } from './protocol.ts'

const types: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
}

/** Trusted Types with no policy: no string can become markup or script. xterm.js needs inline styles. */
const appPolicy = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self' data:",
  "connect-src 'self'",
  "frame-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
]

/** A panel runs its own scripts, in an origin of its own, and can load nothing. */
const framePolicy = [
  'sandbox allow-scripts',
  "default-src 'none'",
  "script-src 'unsafe-inline'",
  "style-src 'unsafe-inline'",
  'img-src data:',
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'self'",
]

/** The second also stops WebRTC, which no policy covers, in the browsers that know it. */
const frameHeaders = { 'content-security-policy': framePolicy.join('; '), 'connection-allowlist': '()' }

const common = {
  'x-content-type-options': 'nosniff',
  'x-dns-prefetch-control': 'off',
  'referrer-policy': 'no-referrer',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'content-security-policy': appPolicy.join('; '),
  'cache-control': 'no-store',
}

export class Pages {
  readonly #files = new Map<string, { headers: OutgoingHttpHeaders; body: Buffer }>()

  constructor(folder: string) {
    for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
      const type = types[extname(entry.name)]
      if (!type) continue
      const file = join(entry.parentPath, entry.name)
      const path = `/${relative(folder, file)}`.replace(/(index)?\.html$/, '')
      const headers = { ...common, 'content-type': type }
      // Their names hold a hash of their content.
      if (path.startsWith('/assets/')) headers['cache-control'] = 'private, max-age=31536000, immutable'
      if (path === framePath) Object.assign(headers, frameHeaders)
      this.#files.set(path, { headers, body: readFileSync(file) })
    }
  }

  /** False for a path that is not the app's. */
  serve(request: IncomingMessage, response: ServerResponse): boolean {
    const path = pathOf(request)
    const file = this.#files.get(path)
    if (!file && !path.startsWith('/assets/')) return false
    if (!file) response.writeHead(404, common).end()
    else if (request.method === 'GET' || request.method === 'HEAD') response.writeHead(200, file.headers).end(file.body)
    else response.writeHead(405, { ...common, allow: 'GET, HEAD' }).end()
    return true
  }

  refuse(response: ServerResponse, { status, message }: Refusal): void {
    response.writeHead(status, { ...common, 'content-type': 'text/plain; charset=utf-8' }).end(`${message}\n`)
  }
}
