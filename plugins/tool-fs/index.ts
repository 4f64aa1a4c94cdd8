import type { Context } from '../../sdk/index.ts'
import { editTool, writeTool } from './change.ts'
import { readImageTool } from './read-image.ts'
import { readTool } from './read.ts'

export const name = 'tool-fs'
export const inject = ['tools', 'fs']

export function apply(ctx: Context): void {
  for (const tool of [readTool, writeTool, editTool, readImageTool]) ctx.tools.register(tool(ctx))
}
