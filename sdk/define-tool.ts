import type { ToolDefinition } from './contracts/tools.ts'
import { HarnessError } from './errors.ts'
import { parameterSchemaSpecToJsonSchema, valueSchemaSpecToJsonSchema } from './tool-notation.ts'
import type { InferArgs, InferValue, ParameterSchemaSpec, ValueSchemaSpec } from './tool-notation.ts'

export type { InferArgs, InferValue, ParameterSchemaSpec, ValueSchemaSpec }

type TypedTool<Args, Output> = ToolDefinition<NoInfer<InferArgs<Args>>, NoInfer<InferValue<Output>>>

export interface DefineToolOptions<Args, Output, Returned = InferValue<Output>> extends Omit<
  TypedTool<Args, Output>,
  'parameters' | 'output' | 'execute'
> {
  parameters: Args
  output: { schema: Output } & Omit<TypedTool<Args, Output>['output'], 'schema'>
  /** `Returned` is a type parameter of its own so that a returned `'created'` is not widened to `string`. */
  execute: ToolDefinition<NoInfer<InferArgs<Args>>, Returned>['execute']
}

/**
 * Builds a tool for `ctx.tools.register` from the short schema notation, and types its callbacks from the schemas.
 * Arguments and output are checked when the registered tool is called.
 */
export function defineTool<
  const Args extends ParameterSchemaSpec,
  const Output extends ValueSchemaSpec,
  const Returned extends InferValue<Output>,
>(options: DefineToolOptions<Args, Output, Returned>): ToolDefinition {
  const { name, output, timeoutMs } = options
  const demand = (holds: boolean, requirement: string): void => {
    if (!holds) throw new HarnessError(`defineTool(${name}): ${requirement}`, 'INVALID_TOOL')
  }
  demand(typeof name === 'string' && name !== '', 'name must be a non-empty string')
  demand(typeof options.execute === 'function', 'execute must be a function')
  demand(typeof output?.render === 'function', 'output needs a schema and a render function')
  demand(timeoutMs === undefined || (Number.isFinite(timeoutMs) && timeoutMs > 0), 'timeoutMs must be above 0')
  return {
    ...options,
    parameters: parameterSchemaSpecToJsonSchema(options.parameters, `defineTool(${name}): parameters`),
    output: { ...output, schema: valueSchemaSpecToJsonSchema(output.schema, `defineTool(${name}): output.schema`) },
  } as unknown as ToolDefinition
}
