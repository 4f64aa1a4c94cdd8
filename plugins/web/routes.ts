// A request for a path that is not the app's goes to the plugin that has the route, if one has.
import { once } from 'node:events'
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { WebHost } from '../../sdk/index.ts'

export async function pluginRoute(host: WebHost, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const gone = new AbortController()
  const { signal } = gone
  response.on('close', () => gone.abort())
  const { method = 'GET', url = '/', headersDistinct } = request
  const headers = Object.entries(headersDistinct).flatMap(([name, values = []]) =>
    values.map((value) => ({ name, value })),
  )
  try {
    for await (const { head, data } of host.route({ method, url, headers, signal, body: () => request })) {
      for (const { name, value } of head?.headers ?? []) response.appendHeader(name, value)
      if (head) response.writeHead(head.status).flushHeaders()
      if (data && !response.write(data)) await once(response, 'drain', { signal })
    }
    response.end()
  } catch {
    if (response.headersSent) response.destroy()
    else response.writeHead(502).end()
  }
}
