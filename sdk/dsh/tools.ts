export { defineTool } from '../define-tool.ts'
export { ToolArgsError } from '../errors.ts'
export { parameterSchemaSpecToJsonSchema, valueSchemaSpecToJsonSchema } from '../tool-notation.ts'

export const RUN_CODE_NAME = 'run_code'
export const TOOL_ABORTED = 'ABORTED'
export const TOOL_ABORTED_BEFORE_DISPATCH = 'ABORTED_BEFORE_DISPATCH'
