import { expect, test } from 'vitest'
import { defineTool } from './define-tool.ts'

const minimal = {
  name: 'probe',
  description: 'A probe',
  parameters: {},
  output: { schema: { type: 'json' }, render: () => [] },
  execute: async () => null,
}

test('the short notation becomes JSON Schema', () => {
  const tool = defineTool({
    ...minimal,
    parameters: {
      mode: { type: 'string', enum: ['a', 'b'], required: true, description: 'How' },
      limit: { oneOf: [{ type: 'integer' }, { type: 'null' }] },
      rows: {
        type: 'array',
        items: { type: 'object', additionalProperties: false, properties: { id: { type: 'json', required: true } } },
      },
    },
  })
  expect(tool.parameters).toEqual({
    type: 'object',
    required: ['mode'],
    properties: {
      mode: { type: 'string', enum: ['a', 'b'], description: 'How' },
      limit: { oneOf: [{ type: 'integer' }, { type: 'null' }] },
      rows: {
        type: 'array',
        items: { type: 'object', additionalProperties: false, properties: { id: {} }, required: ['id'] },
      },
    },
  })
  expect(tool.output.schema).toEqual({})
})

const circular = { type: 'array' }
circular.items = circular

test.each([
  [{ type: 'string', required: false }, 'a.required must be true'],
  [{ type: 'array', items: { type: 'string', required: true } }, 'a.items.required belongs on each property'],
  [{ type: 'string', minLength: 1 }, 'a.minLength is not part of the notation'],
  [{ type: 'object' }, 'a.additionalProperties must be true or false'],
  [{ type: 'integer', enum: [1.5] }, 'a.enum must list'],
  [{ type: 'constructor' }, 'a.type must be'],
  [{ oneOf: [{ type: 'null' }] }, 'a.oneOf needs two or more'],
  [circular, 'is circular'],
])('a bad node is refused with its path (%#)', (node, message) => {
  expect(() => defineTool({ ...minimal, parameters: { a: node } })).toThrow(message)
})

test.each([{ name: '' }, { execute: undefined }, { output: undefined }, { timeoutMs: 0 }])(
  '%o is refused',
  (change) => {
    expect(() => defineTool({ ...minimal, ...change })).toThrow(Object.keys(change)[0])
  },
)
