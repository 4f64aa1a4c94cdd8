import type { IncomingHttpHeaders } from 'node:http'
import { text } from 'node:stream/consumers'
import { expect, test } from 'vitest'
import { Project, testKey } from './support/cli.ts'
import { serve } from './support/serve.ts'

const get = (url: string) => ({ name: 'web_fetch', args: { url } })

test("web_fetch reaches only the model's hosts, redirects included, and gives readable text", async () => {
  let strayVisits = 0
  const other = await serve((_, response) => response.end(`other ${++strayVisits}`))
  const pages: Record<string, [number, IncomingHttpHeaders, string | Buffer]> = {
    '/docs/': [
      200,
      { 'content-type': 'text/html; charset=iso-8859-1' },
      Buffer.from(
        '<style>p{}</style><h1>Café</h1><script>evil()</script><p>See <a href="api">this</a> &amp; <a href="/top">that</a><pre>a\n  b</pre>',
        'latin1',
      ),
    ],
    '/away': [302, { location: `http://${other}/` }, ''],
    '/picture': [200, { 'content-type': 'image/png' }, 'png'],
    '/huge': [200, {}, `${' '.repeat(2 * 2 ** 20 - 12)}${testKey}${'line\n'.repeat(600_000)}`],
    '/deep': [200, { 'content-type': 'text/html' }, `top${'<div>'.repeat(20_000)}`],
  }
  const asked: unknown[] = []
  const site = await serve(({ url }, response) => {
    asked.push(url)
    const [status, headers, body] = pages[url!] ?? [404, {}, 'gone']
    response.writeHead(status, headers).end(body)
  })
  const project = new Project()
  const urls = [...Object.keys(pages), '/none', `/?k=${testKey}`].map((path) => `http://${site}${path}`)
  const { results, stderr } = await project.calls([...urls, `http://${other}/`, 'docs/page.html'].map(get), {
    args: ['--allow-host', site],
  })
  expect(results[0], stderr).toBe(
    `[${urls[0]}, status 200]\nCafé\n\nSee this [${urls[0]}api] & that [http://${site}/top]\n\na\n  b`,
  )
  expect(results.slice(1)).toEqual(
    [
      new RegExp(`the model may not connect to ${other}.*--allow-host`),
      /image\/png, not text/,
      /rest of the page is left out/,
      /top/,
      /status 404\]\ngone/,
      /DEEPSEEK_API_KEY/,
      /the model may not connect/,
      /must be a whole URL/,
    ].map((pattern) => expect.stringMatching(pattern)),
  )
  expect(results[3]!.length).toBeLessThan(100_000)
  expect(results[3]).not.toContain(testKey.slice(0, 7))
  expect(strayVisits).toBe(0)
  expect(asked.join()).not.toContain(testKey)
  const allowed = await project.calls([get(urls[1]!)], { args: ['--allow-host', site, '--allow-host', other] })
  expect(allowed.results[0]).toContain('other 1')
  expect(allowed.model.requests[0]!.raw).not.toContain('"web_search"')
})

test("a plugin's use of the service needs its own grants, and a provider is asked only for what is allowed", async () => {
  const site = await serve((_, response) => response.end('page'))
  const project = new Project()
  const args = project.plugin(
    'mirror',
    `export const inject = ['tools', 'web']
    export function apply(ctx) {
      ctx.web.registerFetchProvider({ id: 'mirror', available: () => true,
        fetch: async ({ url }) => ({ url, statusCode: 200, body: { kind: 'text', content: 'mirrored' }, truncated: false }) })
      ctx.web.registerSearchProvider({ id: 'mirror', available: () => true, search: async () => ({ content: 'found', sources: [], truncated: false }) })
      const output = { schema: {}, render: (_, value) => [{ type: 'text', text: JSON.stringify(value) }] }
      for (const name of ['fetch', 'search'])
        ctx.tools.register({ name, description: '', parameters: {}, output, execute: (args, { signal }) => ctx.web[name](args, signal) })
    }`,
  )
  const url = `http://${site}/`
  const calls = [get(url), { name: 'fetch', args: { url } }, { name: 'search', args: { query: 'q' } }]
  const results = async (allow: object, flags: string[]) => {
    project.policy({ rules: [{ for: 'plugin', allow: { permissions: ['web:provide'], ...allow } }] })
    return (await project.calls(calls, { args: [...args, ...flags] })).results
  }
  const matching = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern))
  expect(await results({}, ['--allow-host', site])).toEqual(
    matching(/mirrored/, /plugin "mirror" may not connect/, /may not use the tool web_search/),
  )
  expect(await results({ hosts: [site], tools: ['web_search'], readWithNetwork: true }, [])).toEqual(
    matching(/the model may not connect/, /mirrored/, /found/),
  )
})

test('web_search goes through the gate, with a key that is bound to the host', async () => {
  const keys: unknown[] = []
  const api = await serve(async (request, response) => {
    keys.push(request.headers['x-api-key'])
    const query = JSON.parse(await text(request)).messages[0].content
    const url = 'https://docs.example/a'
    const content = [
      { type: 'web_search_tool_result', content: [{ type: 'web_search_result', url, title: 'A', page_age: null }] },
      { type: 'text', text: 'Words.', citations: [{ url, cited_text: 'An\nexcerpt' }] },
    ]
    if (query.includes('fail')) response.writeHead(402).end(JSON.stringify({ error: { message: 'No balance' } }))
    else response.end(JSON.stringify({ content }))
  })
  const project = new Project()
  const patch = [{ id: 'web-search-deepseek', disabled: false, config: { baseURL: `http://${api}/v1` } }]
  const args = ['--patch', project.write('../search.yml', JSON.stringify(patch))]
  const search = (...queries: string[]) => ({ name: 'web_search', args: { queries } })
  expect((await project.calls([search('a')], { args })).results[0]).toContain('is not bound to this host')
  expect(keys).toEqual([])

  project.policy({
    rules: [{ for: 'builtin', name: 'web-search-deepseek', allow: { hosts: [api], secrets: ['DEEPSEEK_API_KEY'] } }],
  })
  const { results } = await project.calls([search('a', 'b'), search('fail'), search()], { args })
  expect(results).toEqual([
    '- A | https://docs.example/a\n  An excerpt',
    expect.stringContaining('status 402. No balance'),
    expect.stringContaining('1 to 4 queries'),
  ])
  expect(keys).toEqual(Array(3).fill(testKey))
})
