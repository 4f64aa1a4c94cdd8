// The session's files, as its commands see them: this plugin lives inside the session's sandbox.
import { resolve } from 'node:path'
import Schema from '@deepseek-ai/schemastery'
import type { Context } from '../../sdk/index.ts'
import { createProvider } from './provider.ts'

export const name = 'fs-sandbox'

export const Config = Schema.object({
  cwd: Schema.string().default('.').description('Where relative paths start; the workspace by default.'),
})

export function apply(ctx: Context, config: { cwd: string }): void {
  ctx.reflect.provide('fs', createProvider(resolve(config.cwd)))
}
