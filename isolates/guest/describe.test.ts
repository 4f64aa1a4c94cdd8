import Schema from '@deepseek-ai/schemastery'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { unknownKey } from './describe.ts'

const rule = Schema.object({ deny: Schema.boolean() })
const other = Schema.object({ limit: Schema.number() })
const zodRule = z.object({ deny: z.boolean() })

test.each([
  ['a list', Schema.object({ rules: Schema.array(rule) }), (item) => ({ rules: [item] }), 'rules.0.'],
  ['a dictionary', Schema.dict(rule), (item) => ({ any: item }), 'any.'],
  ['an intersection', Schema.intersect([rule, other]), (item) => ({ limit: 1, ...item }), ''],
  ['a union', Schema.union([rule, other]), (item) => item, ''],
  ['Zod', z.object({ rules: z.array(zodRule).default([]) }), (item) => ({ rules: [item] }), 'rules.0.'],
])('finds a mistyped key in %s', (_, Config, around, prefix) => {
  expect(unknownKey({ Config }, around({ deny: true }))).toBeUndefined()
  const [key, ...known] = unknownKey({ Config }, around({ dney: true }))
  expect(key).toBe(`${prefix}dney`)
  expect(known).toContain(`${prefix}deny`)
})

test('leaves alone a schema that takes any key', () => {
  for (const Config of [undefined, Schema.any(), Schema.union([rule, Schema.dict(Number)]), zodRule.loose()]) {
    expect(unknownKey({ Config }, { extra: 1 })).toBeUndefined()
  }
})
