import type { Context } from '../../sdk/index.ts'
import { bashTool } from './bash.ts'
import { jobKillTool, jobListTool, jobOutputTool } from './job-tools.ts'

export const name = 'tool-bash'
export const inject = ['tools', 'shell', 'jobs']

export function apply(ctx: Context): void {
  const { jobs } = ctx
  ctx.tools.register(bashTool(ctx.shell, jobs))
  for (const tool of [jobOutputTool, jobListTool, jobKillTool]) ctx.tools.register(tool(jobs))
}
