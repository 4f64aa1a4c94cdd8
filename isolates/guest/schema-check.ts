// Checks values against a plugin's JSON Schemas. ajv loads, and a schema compiles, when it is first needed.
import type { Ajv, ErrorObject, ValidateFunction } from 'ajv'
import { scope } from '../globals/bridge.ts'

const maxFaults = 10

let ajv: Ajv | undefined

/** The result lists what is wrong with a value, in words that a model can act on. `root` names the value. */
export function checkerOf(schema: Record<string, unknown>, root: string): (value: unknown) => string[] {
  let validate: ValidateFunction | undefined
  return (value) => {
    ajv ??= new (scope.__cordon.library('ajv').Ajv as typeof Ajv)({
      meta: false,
      validateSchema: false,
      validateFormats: false,
      addUsedSchema: false,
      strict: false,
      allErrors: true,
      code: { optimize: false },
    })
    validate ??= ajv.compile(schema)
    return validate(value) ? [] : validate.errors!.slice(0, maxFaults).map((error) => describe(error, root))
  }
}

function describe({ instancePath, message, params }: ErrorObject, root: string): string {
  const detail = params.allowedValues ?? params.allowedValue ?? params.additionalProperty
  const place = instancePath.slice(1).replaceAll('/', '.') || root
  return `${place} ${message}${detail === undefined ? '' : `: ${JSON.stringify(detail)}`}`
}
