// The build replaces this module by ajv's generated code, so that the supervisor compiles nothing at run time.
import { Ajv, type ValidateFunction } from 'ajv'
import { schemas } from './compile.ts'

const ajv = new Ajv({ validateSchema: false, strictTypes: false })

export function validatorOf(schema: number): ValidateFunction {
  return ajv.compile(schemas[schema]!)
}
