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

/** A stack does not leave its cell, so an error that passed through a model's code gets its lines in its message. */
export function located(error: unknown): Error {
  const data = errorData(error)
  const stack: unknown = Object(error).stack
  const found = typeof stack === 'string' ? Array.from(stack.matchAll(ownLine), ([, line]) => `line ${line}`) : []
  const lines = [...new Set(found)].slice(0, maxLinesNamed).join(', called from ')
  const message = data.message === 'no message' ? `It threw ${JSON.stringify(error)}` : data.message
  return toError({ ...data, message: lines ? `${message} (${lines})` : message })
}
