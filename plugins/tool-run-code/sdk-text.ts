import type { TypedTool } from '../../sdk/index.ts'
import { docComment, indent, propertyKey, typeOf } from '../../sdk/schema-types.ts'

const guidance = `# Calling tools from code
You have one tool, run_code. Wherever you are told to use another, call it from a program: \`return await tools.read({ file_path: 'a.txt' })\`.
- Do several steps in one program, and return only what you need to see. Results that you neither log nor return stay out of the conversation; images are shown to you afterwards.
- A call that fails or is refused throws a ToolCallError, with \`toolName\` and \`message\`. A command that exits with an error does not throw: check its result.
- Promise.all overlaps calls that only read. Other calls run one at a time, in order. Await every call: when the program ends, the rest are cancelled.
- Each program starts afresh, with JavaScript's and the web's globals. It has no import, require or Node API: use the tools for files and commands.
- Types are removed, not checked. Do not use enum or namespace.`

export function sdkText(tools: TypedTool[]): string {
  const members = tools.map(
    ({ name, description, parameters, outputSchema }) =>
      `${docComment(description)}${propertyKey(name)}(args: ${typeOf(parameters)}): Promise<${typeOf(outputSchema)}>`,
  )
  return `${guidance}\n\n\`\`\`ts\ndeclare const tools: {\n${indent(members.join('\n'))}\n}\n\`\`\``
}
