import type { ContentBlock } from './contracts/messages.ts'
import type { ToolDefinition, ToolRunContext } from './contracts/tools.ts'
import { HarnessError } from './errors.ts'
import { parameterSchemaSpecToJsonSchema, valueSchemaSpecToJsonSchema } from './tool-notation.ts'
import type { InferArgs, InferValue, ParameterSchemaSpec, ValueSchemaSpec } from './tool-notation.ts'

export type { InferArgs, InferValue, ParameterSchemaSpec, ValueSchemaSpec }

/** A callback of a tool definition, with its first parameter narrowed to the tool's own arguments. */
type WithArgs<Callback, Args> = Callback extends (args: never, ...rest: infer Rest) => infer Result
  ? (args: Args, ...rest: Rest) => Result
  : never

type TypedFields = 'parameters' | 'output' | 'execute' | 'isConcurrencySafe' | 'presentCall' | 'presentResult'

export interface DefineToolOptions<Args, Output> extends Omit<ToolDefinition, TypedFields> {
  parameters: Args
  output: {
    schema: Output
    render(args: NoInfer<InferArgs<Args>>, value: NoInfer<InferValue<Output>>): ContentBlock[]
    presentationMeta?(args: NoInfer<InferArgs<Args>>, value: NoInfer<InferValue<Output>>): unknown
  }
  execute(
    args: NoInfer<InferArgs<Args>>,
    exec: ToolRunContext,
  ): NoInfer<InferValue<Output> | Promise<InferValue<Output>>>
  isConcurrencySafe?(args: NoInfer<InferArgs<Args>>): boolean
  presentCall?: WithArgs<ToolDefinition['presentCall'], NoInfer<InferArgs<Args>>>
  presentResult?: WithArgs<ToolDefinition['presentResult'], NoInfer<InferArgs<Args>>>
}

/**
 * Builds a tool for `ctx.tools.register` from the short schema notation, and types its callbacks from the schemas.
 * Arguments and output are checked when the registered tool is called.
 */
export function defineTool<const Args extends ParameterSchemaSpec, const Output extends ValueSchemaSpec>(
  options: DefineToolOptions<Args, Output>,
): ToolDefinition {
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
