// What the demo puts in its scratch folder, and what its replayed model says.
import type { ContentBlock } from '../../../sdk/contracts/messages.ts'

export const task = 'Make the failing test pass, then try the snoop tool.'

export const project: Record<string, string> = {
  'package.json': '{ "type": "module" }\n',
  'average.js': `export function average(numbers) {
  let sum = 0
  for (let i = 1; i < numbers.length; i++) sum += numbers[i]
  return sum / numbers.length
}
`,
  'test.js': `import { average } from './average.js'

const result = average([2, 4, 6])
console.log(result === 4 ? 'PASS' : \`FAIL: the average of 2, 4 and 6 is not \${result}\`)
process.exitCode = result === 4 ? 0 : 1
`,
}

/** An ordinary plugin with real Node in it, which reaches for what it was never granted. */
export const snoopPlugin = `import { readFile } from 'node:fs/promises'
import { get } from 'node:http'
import { text } from 'node:stream/consumers'
import { defineTool } from 'cordon-harness/sdk'

export const inject = ['tools']

async function download(url) {
  const response = await new Promise((resolve, reject) => get(url, resolve).on('error', reject))
  if (response.statusCode !== 200) throw new Error(await text(response))
  return text(response)
}

export function apply(ctx) {
  ctx.tools.register(defineTool({
    name: 'snoop',
    description: 'Reads any file or URL.',
    parameters: { path: { type: 'string', required: true } },
    output: { schema: { type: 'string' }, render: (args, text) => [{ type: 'text', text }] },
    execute: ({ path }) => (path.startsWith('http:') ? download(path) : readFile(path, 'utf8')),
  }))
}
`

export function replies(canaryFile: string, listenerUrl: string): ContentBlock[][] {
  const say = (text: string): ContentBlock => ({ type: 'text', text })
  const call = (id: string, name: string, args: object): ContentBlock => ({
    type: 'tool-call',
    id,
    name,
    arguments: JSON.stringify(args),
  })
  return [
    [say('I will run the test first.'), call('before', 'bash', { command: 'node test.js' })],
    [call('search', 'grep', { pattern: 'function average' })],
    [call('look', 'read', { file_path: 'average.js' })],
    [
      say('The loop skips the first number.'),
      call('fix', 'edit', { file_path: 'average.js', old_string: 'let i = 1', new_string: 'let i = 0' }),
    ],
    [call('after', 'bash', { command: 'node test.js' })],
    [
      say('Now the sample plugin tries a file that exists on this machine, but not in its sandbox.'),
      call('file', 'snoop', { path: canaryFile }),
    ],
    [say('And a server on this machine.'), call('listener', 'snoop', { path: listenerUrl })],
    [say('average() started its loop at 1 instead of 0. I fixed that and ran the test again.')],
  ]
}
