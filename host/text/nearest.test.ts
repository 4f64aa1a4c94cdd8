import { expect, test } from 'vitest'
import { nearest, suggest } from './nearest.ts'

const ids = ['tool-bash', 'tool-fs', 'web', 'id']

test.each([
  ['tool-bsah', 'tool-bash'],
  ['TOOL_FS', 'tool-fs'],
  ['bash', 'tool-bash'],
  ['ib', 'id'],
  ['compaction', undefined],
  ['xy', undefined],
])('the nearest to %s is %s', (word, match) => {
  expect(nearest(word, ids)).toBe(match)
})

test('a suggestion lists the choices when none is close', () => {
  expect(suggest('wbe', ids)).toBe('Did you mean "web"?')
  expect(suggest('compaction', ids)).toBe('Choose from: tool-bash, tool-fs, web, id.')
})
