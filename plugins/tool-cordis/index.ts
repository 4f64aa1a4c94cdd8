// Creative mode: the model reads the API, writes plugins, and runs them in its own session.
import type { Context } from '../../sdk/index.ts'
import { inspectionTools } from './inspection.ts'
import { lifecycleTools } from './lifecycle.ts'
import { skill } from './skill.ts'

export const name = 'tool-cordis'
export const inject = ['tools', 'systemPrompt', 'skills', 'experiments']

const guidance = `# Extending yourself
You can write plugins that add tools, prompt sections, listeners and services to this session. Do so when the user asks for one, or when a tool would serve many later steps; for a one-off, use bash.
Load the skill ${skill.name} before you write the first. Then: cordis_define, cordis_run, and use it from your next step.
Only the user can keep a plugin beyond this session. cordis_run shows the command for that.`

export function apply(ctx: Context): void {
  ctx.experiments.open()
  ctx.systemPrompt.section({ name: 'tool:cordis', order: 115, text: guidance })
  ctx.skills.register(skill)
  for (const tool of [...inspectionTools(ctx), ...lifecycleTools(ctx)]) ctx.tools.register(tool)
}
