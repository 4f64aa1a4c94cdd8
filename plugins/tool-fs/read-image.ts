import { defineTool, HarnessError, type Context, type ToolDefinition } from '../../sdk/index.ts'
import { announce, noticingAbsence } from '../shared/file-tools.ts'
import { lines, record, requiredString } from '../shared/tool-output.ts'
import { filePath } from './file-path.ts'

const maxBytes = 5 * 1024 * 1024

const signatures = {
  'image/png': /^\x89PNG/,
  'image/jpeg': /^\xff\xd8\xff/,
  'image/gif': /^GIF8[79]a/,
  'image/webp': /^RIFF.{4}WEBP/s,
}
const mediaTypes = Object.keys(signatures) as (keyof typeof signatures)[]

export function readImageTool(ctx: Context): ToolDefinition {
  return defineTool({
    name: 'read_image',
    description: 'Look at a PNG, JPEG, GIF or WebP file of up to 5 MB. For SVG, use read.',
    parameters: { file_path: filePath },
    output: {
      schema: record({
        path: requiredString,
        mediaType: { ...requiredString, enum: mediaTypes },
        data: requiredString,
      }),
      render: (_args, { path, mediaType, data }) => [
        ...lines(`${path} (${mediaType})`),
        { type: 'image', attachment: { mediaType, data, name: path } },
      ],
    },
    isConcurrencySafe: () => true,
    async execute({ file_path: path }, exec) {
      const { signal } = exec
      const [target, info] = await Promise.all([ctx.fs.resolve(path, { signal }), ctx.fs.stat(path, signal)])
      const bytes = await noticingAbsence(ctx, path, exec, ctx.fs.readBytes(target, signal, maxBytes))
      const start = String.fromCharCode(...bytes.subarray(0, 12))
      const mediaType = mediaTypes.find((type) => signatures[type].test(start))
      if (mediaType === undefined) {
        throw new HarnessError(
          `${path} is not a PNG, JPEG, GIF or WebP image. Convert it to one first.`,
          'NOT_AN_IMAGE',
        )
      }
      if (info) announce(ctx, { target, version: info.version }, exec)
      return { path, mediaType, data: Buffer.from(bytes).toString('base64') }
    },
  })
}
