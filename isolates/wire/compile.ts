// Turns the contracts into signatures and a numbered list of schemas. A build holds only the result.
import { KindGuard, Type, type TSchema } from '@sinclair/typebox'
import { Callback, method, Nothing, StreamCallback } from '../../sdk/contracts/define.ts'
import type * as Contract from '../../sdk/contracts/define.ts'
import { eventContracts, objectContracts, serviceContracts } from '../../sdk/contracts/index.ts'
import { control, ListenOptions } from './control.ts'
import type { Catalogue, EventSignatures, MethodSignature, MethodTable, Shape, Signature, Slot } from './signatures.ts'

const mutableEvents = ['llm/stream', 'system-prompt/assemble']

const schemaNumbers = new Map<string, number>()

function shapeOf(schema: TSchema): Shape | null {
  const mark = schema.wire as Contract.WireMark | undefined
  if (mark) return mark.is === 'callback' ? { is: 'callback', signature: signatureOf(mark.signature) } : mark
  if (schema.anyOf) return unionShape(schema.anyOf)
  if (schema.properties) return recordShape(Object.entries(schema.properties))
  const item = schema.items && shapeOf(schema.items)
  return item ? { is: 'list', item } : null
}

/** A record's shape also picks its fields, which `always` asks for even where all of them are JSON. */
function recordShape(properties: [string, TSchema][], always = false): Shape | null {
  const fields = new Map<string, Shape | null>()
  for (const [name, schema] of properties) fields.set(name, shapeOf(schema) ?? fields.get(name) ?? null)
  return always || fields.values().some(Boolean) ? { is: 'record', fields: [...fields] } : null
}

function unionShape(variants: TSchema[]): Shape | null {
  const marked = variants.map(shapeOf).find(Boolean)
  if (!marked) return null
  if (marked.is === 'callback') return { ...marked, orData: true }
  if (variants.every((variant) => variant.properties)) {
    return recordShape(variants.flatMap((variant) => Object.entries<TSchema>(variant.properties)))
  }
  throw new TypeError('A union may mix only objects with objects, or data with a callback')
}

function slotOf(schema: TSchema): Slot {
  const text = JSON.stringify(schema, (key, value) => (key === 'wire' ? undefined : value))
  if (!schemaNumbers.has(text)) schemaNumbers.set(text, schemaNumbers.size)
  return { shape: shapeOf(schema), schema: schemaNumbers.get(text)!, optional: KindGuard.IsOptional(schema) }
}

function signatureOf({ mode, params, returns, patient }: Contract.Signature): Signature {
  return { mode, params: params.map(slotOf), returns: slotOf(returns), patient }
}

function methodOf(contract: Contract.Method): MethodSignature {
  return { ...signatureOf(contract), permission: contract.permission }
}

function mapValues<From, To>(table: Record<string, From>, map: (value: From, key: string) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(table).map(([key, value]) => [key, map(value, key)]))
}

function eventOf(event: Contract.EventContract, name: string): EventSignatures {
  const { mode, params, returns, patient } = event
  const mutable = mutableEvents.includes(name)
  const changed = mutable ? [params[0]!] : []
  const next = mode === 'waterfall' ? [Callback(changed, returns, { patient: true })] : []
  const listener =
    mode === 'stream-waterfall'
      ? StreamCallback([...params, StreamCallback(changed, returns)], returns)
      : Callback([...params, ...next], returns, mode === 'emit' ? { mode: 'notify' } : { patient })
  // With no listener anywhere the answer is empty, and the cell runs its own `next` without a second trip.
  const answer = mode === 'waterfall' ? Type.Optional(Type.Object({ value: returns })) : Nothing
  const dispatch =
    event.dispatch &&
    method(mode === 'emit' ? 'notify' : 'async', event.dispatch, [...params, ...next], answer, { patient: true })
  return {
    mode,
    mutable,
    patient,
    on: methodOf(method('register', event.listen, [listener, ListenOptions])),
    dispatch: dispatch && methodOf(dispatch),
  }
}

const tableOf = (methods: Contract.Methods): MethodTable => mapValues(methods, methodOf)

export const catalogue: Catalogue = {
  services: mapValues(serviceContracts, tableOf),
  objects: mapValues(objectContracts, ({ state, methods }) => ({
    state: recordShape(Object.entries(state.properties), true),
    methods: tableOf(methods),
  })),
  events: mapValues(eventContracts, eventOf),
  control: mapValues(control, tableOf) as Catalogue['control'],
}

export const schemas: object[] = [...schemaNumbers.keys()].map((text) => JSON.parse(text))
