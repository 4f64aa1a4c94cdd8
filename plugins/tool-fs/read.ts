import { defineTool, ToolArgsError, type Context, type ToolDefinition } from '../../sdk/index.ts'
import { extent, numbered, viewFile } from '../shared/file-tools.ts'
import { lines, record, requiredBoolean, requiredInteger, requiredString } from '../shared/tool-output.ts'
import { filePath } from './file-path.ts'

const maxLines = 2_000
const maxChars = 50_000

export function readTool(ctx: Context): ToolDefinition {
  return defineTool({
    name: 'read',
    description:
      `Read a text file, up to ${maxLines} lines at a time. Each line comes after its number and a tab, which are ` +
      'not part of the file. Read a file before you edit or overwrite it. To read several files, make the calls ' +
      'together. To find something in a large file, use grep first and then read around that line.',
    parameters: {
      file_path: filePath,
      offset: { type: 'integer', description: 'The first line to show, counting from 1.' },
      limit: { type: 'integer', description: 'How many lines to show.' },
    },
    output: {
      schema: record({
        path: requiredString,
        offset: requiredInteger,
        lines: { type: 'array', required: true, items: record({ number: requiredInteger, text: requiredString }) },
        more: requiredBoolean,
        totalLines: { type: 'integer' },
      }),
      render(_args, { offset, lines: shown, more, totalLines }) {
        const texts = shown.map((line) => line.text)
        const next = `[${extent(offset, shown.length, totalLines)}. Continue with offset=${offset + shown.length}.]`
        return lines(numbered(texts, offset) || '[The file is empty.]', more && next)
      },
    },
    isConcurrencySafe: () => true,
    async execute(args, exec) {
      const offset = args.offset || 1
      const limit = Math.min(args.limit || maxLines, maxLines)
      if (offset < 1 || limit < 1) throw new ToolArgsError(['offset and limit must be 1 or more'])
      const { target, more, totalLines, ...view } = await viewFile(
        ctx,
        args.file_path,
        { offset, limit, maxChars },
        exec,
      )
      const shown = view.lines.map((text, index) => ({ number: offset + index, text }))
      return { path: target.displayPath, offset, lines: shown, more, ...(totalLines !== undefined && { totalLines }) }
    },
  })
}
