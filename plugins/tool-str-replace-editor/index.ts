// One tool that views, creates and edits files, in the form that many models were trained on.
import Schema from '@deepseek-ai/schemastery'
import { defineTool, ToolArgsError, type Context, type FsChange } from '../../sdk/index.ts'
import { changeFile } from '../shared/file-tools.ts'
import { lines, requiredString } from '../shared/tool-output.ts'
import { view } from './view.ts'

export const name = 'tool-str-replace-editor'
export const inject = ['tools', 'fs']

const description = `View, create and edit text files.
- view: shows a file, each line after its number and a tab, or lists a directory two levels deep.
- create: makes a new file from file_text. It does not overwrite.
- str_replace: replaces old_str with new_str. old_str must match in exactly one place, indentation included, so quote enough lines to make it unique, without their numbers.
- insert: adds new_str as whole lines after line insert_line.
Edits keep the file's line endings and encoding.`

export const Config = Schema.object({
  maxOutputChars: Schema.natural().min(1).default(16_000).description('The most text that one view shows.'),
  description: Schema.string().default(description).description('What the model is told about the tool.'),
})

interface ChangeArguments {
  command: string
  file_text?: string
  old_str?: string
  new_str?: string
  insert_line?: number
}

export function apply(ctx: Context, config: { maxOutputChars: number; description: string }): void {
  const tool = defineTool({
    name: 'str_replace_editor',
    description: config.description,
    parameters: {
      command: { ...requiredString, enum: ['view', 'create', 'str_replace', 'insert'] },
      path: { ...requiredString, description: 'Absolute, or relative to the workspace.' },
      file_text: { type: 'string', description: 'For create: the whole text of the file.' },
      insert_line: { type: 'integer', description: 'For insert: the line to add after; 0 for the top.' },
      new_str: { type: 'string', description: 'For str_replace and insert: the new text.' },
      old_str: { type: 'string', description: 'For str_replace: the text as it is now.' },
      view_range: {
        type: 'array',
        items: { type: 'integer' },
        description: 'For view: [first, last] line, counting from 1. A last line of -1 means the end.',
      },
    },
    output: { schema: { type: 'string' }, render: (_args, text) => lines(text) },
    isConcurrencySafe: ({ command }) => command === 'view',
    async execute(args, exec) {
      if (args.command === 'view') return view(ctx, args, config.maxOutputChars, exec)
      const { target, edited, note } = await changeFile(ctx, args.path, toChange(args), exec)
      const done = edited ? `Edited ${target.displayPath} at line ${edited.line}.` : `Created ${target.displayPath}.`
      return note ? `${done}\n${note}` : done
    },
  })
  ctx.tools.register(tool)
}

function toChange(args: ChangeArguments): FsChange {
  const need = <Name extends keyof ChangeArguments>(key: Name): NonNullable<ChangeArguments[Name]> => {
    const value = args[key]
    if (value == null) throw new ToolArgsError([`${args.command} needs ${key}`])
    return value
  }
  if (args.command === 'create') return { kind: 'create', content: need('file_text') }
  if (args.command === 'str_replace')
    return { kind: 'replace', oldString: need('old_str'), newString: args.new_str ?? '' }
  if (need('insert_line') < 0) throw new ToolArgsError(['insert_line must be 0 or more'])
  return { kind: 'insert', afterLine: need('insert_line'), text: need('new_str') }
}
