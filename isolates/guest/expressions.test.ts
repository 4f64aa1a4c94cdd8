import { expect, test } from 'vitest'
import { evaluateExpressions } from './expressions.ts'

const evaluate = (source) => evaluateExpressions([source], { env: {}, cwd: '/work', baseUrls: [] })[0].value

test('refuses a value that a copy as JSON would lose', () => {
  expect(evaluate('process.cwd()')).toBe('/work')
  expect(evaluate('process.env.ABSENT')).toBeUndefined()
  expect(() => evaluate('process.cwd')).toThrow('It gives a function')
  expect(() => evaluate('Promise.resolve(false)')).toThrow('It gives a promise')
})
