// Runs what a model wrote, so that its errors name the lines as the model counted them.

import { errorData, toError } from '../wire/errors.ts'

const fileName = 'model-code'
const ownLine = new RegExp(`\\b${fileName}:(\\d+):\\d+`, 'g')
const maxLinesNamed = 5

/** `source` is an async function that takes nothing. It sees `names` as globals, which its own variables may hide. */
export async function runModelCode(source: string, names: object): Promise<unknown> {
  Object.assign(globalThis, names)
  const evaluate: (code: string) => () => Promise<unknown> = eval
  return evaluate(`'use strict'; ${source}\n//# sourceURL=${fileName}`)()
}

/** Such as " (line 3, called from line 9)", for an error that passed through a model's code. */
export function modelLinesOf(error: unknown): string {
  const stack: unknown = Object(error).stack
  const found = typeof stack === 'string' ? Array.from(stack.matchAll(ownLine), ([, line]) => `line ${line}`) : []
  return found.length === 0 ? '' : ` (${[...new Set(found)].slice(0, maxLinesNamed).join(', called from ')})`
}

/** A stack does not leave its cell, so the lines go in the message. */
export function throwWithLines(error: unknown): never {
  const data = errorData(error)
  const isData = typeof error === 'object' && typeof Object(error).message !== 'string'
  throw toError({ ...data, message: isData ? `It threw ${JSON.stringify(error)}` : data.message + modelLinesOf(error) })
}
