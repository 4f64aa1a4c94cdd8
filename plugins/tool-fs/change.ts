import { defineTool, type Context, type ToolDefinition } from '../../sdk/index.ts'
import { changeFile } from '../shared/file-tools.ts'
import { counted, lines, record, requiredInteger, requiredString } from '../shared/tool-output.ts'
import { filePath } from './file-path.ts'

const note = { type: 'string' } as const

export function writeTool(ctx: Context): ToolDefinition {
  return defineTool({
    name: 'write',
    description:
      'Create a file, with any missing folders, or replace all of a file that you have read. A new file is UTF-8; an ' +
      'existing one keeps its line endings and encoding. To change part of a file, use edit.',
    parameters: { file_path: filePath, content: { ...requiredString, description: 'The whole text of the file.' } },
    output: {
      schema: record({ path: requiredString, operation: { ...requiredString, enum: ['create', 'update'] }, note }),
      render: (_args, { path, operation, note }) =>
        lines(`${operation === 'create' ? 'Created' : 'Overwrote'} ${path}.`, note),
    },
    async execute({ file_path, content }, exec) {
      const { target, operation, note } = await changeFile(
        ctx,
        file_path,
        { kind: 'write', content, ifSeen: true },
        exec,
      )
      return { path: target.displayPath, operation, ...(note && { note }) }
    },
  })
}

export function editTool(ctx: Context): ToolDefinition {
  return defineTool({
    name: 'edit',
    description:
      'Replace exact text in a file that you have read. old_string must match in exactly one place, indentation ' +
      'included, so quote enough lines to make it unique, and leave out the line numbers that read adds. Line ' +
      'endings and encoding are kept for you. There is no need to read the file again between your own edits.',
    parameters: {
      file_path: filePath,
      old_string: { ...requiredString, description: 'The text as it is now.' },
      new_string: { ...requiredString, description: 'What to put in its place. Empty to delete it.' },
      replace_all: { type: 'boolean', description: 'Replace every match, as when renaming something.' },
    },
    output: {
      schema: record({ path: requiredString, count: requiredInteger, line: requiredInteger, note }),
      render: (_args, { path, count, line, note }) =>
        lines(
          `Edited ${path}: ${counted(count, 'replacement')}, ${count > 1 ? 'the first ' : ''}at line ${line}.`,
          note,
        ),
    },
    async execute(args, exec) {
      const edit = { oldString: args.old_string, newString: args.new_string, replaceAll: args.replace_all }
      const { target, edited, note } = await changeFile(
        ctx,
        args.file_path,
        { kind: 'replace', ...edit, ifSeen: true },
        exec,
      )
      return { path: target.displayPath, ...edited!, ...(note && { note }) }
    },
  })
}
