// Offers every skill: to the model as a list and the `skill` tool, and to the user as a slash command.
import { createUserMessage, defineTool, HarnessError } from '../../sdk/index.ts'
import type { CommandDefinition, Context, Off, Skill, SkillSummary, ToolDefinition } from '../../sdk/index.ts'
import { Offers } from '../shared/offers.ts'
import { lines, record, requiredString } from '../shared/tool-output.ts'
import { findSkills } from './files.ts'

export const name = 'tool-skill'
export const inject = ['skills', 'tools', 'commands', 'systemPrompt', 'userFiles', 'fs']

const preface = `# Skills
When a task fits one of these, load it with the skill tool before you start, and follow it.`

export async function apply(ctx: Context): Promise<void> {
  const files = await findSkills(ctx)
  if (files.length > 0) {
    ctx.skills.registerProvider(() => ({
      name: 'files',
      list: () => files.map(({ content: _, ...candidate }, locator) => ({ ...candidate, locator })),
      get: ({ locator }) => files[locator as number],
    }))
  }

  const commands = new Offers()
  const tool = new Offers()
  async function offer(): Promise<string | undefined> {
    const skills = await ctx.skills.list()
    const forModel = skills.filter(({ invocation }) => invocation.modelInvocable)
    const forUser = skills.filter(({ name, invocation }) => invocation.userInvocable && /^[a-z]/.test(name))
    commands.update(
      forUser.map((skill) => [
        `${skill.name} ${skill.description}`,
        () => ctx.commands.register(commandOf(ctx, skill)),
      ]),
    )
    tool.update(forModel.length > 0 ? [['skill', () => ctx.tools.register(skillTool(ctx))]] : [])
    if (forModel.length === 0) return undefined
    const entry = ({ name, description, whenToUse = '' }: SkillSummary): string =>
      `- ${name}: ${description} ${whenToUse}`.replace(/\s+/g, ' ').trimEnd()
    return [preface, ...forModel.map(entry)].join('\n')
  }

  let catalogue = offer()
  // A function, so that a request waits for a list that has just changed. A session with no skills is spared the call.
  let section: Off | undefined
  const show = (): Off =>
    (section ??= ctx.systemPrompt.section({ name: 'skills', order: 940, text: () => catalogue, literal: true }))
  ctx.on('skills/change', () => {
    catalogue = catalogue.then(offer, offer)
    show()
  })
  ctx.commands.register({
    name: 'help',
    description: 'List the slash commands',
    handler({ agent }) {
      const usages = ctx.commands
        .list(agent)
        .map(({ name, input, description }) => [`/${name} ${input?.hint ?? ''}`, description])
      return {
        kind: 'success',
        text: usages.map(([usage, description]) => `${usage!.padEnd(24)} ${description}`).join('\n'),
      }
    },
  })
  if (await catalogue) show()
}

function skillTool(ctx: Context): ToolDefinition {
  return defineTool({
    name: 'skill',
    description: 'Load the instructions of a skill that the system prompt lists.',
    parameters: { name: requiredString },
    output: {
      schema: record({ name: requiredString, provider: requiredString, content: requiredString }),
      render: (_args, { content }) => lines(content),
    },
    isConcurrencySafe: () => true,
    async execute({ name }, { signal }) {
      const skill = await ctx.skills.get(name, { signal })
      if (skill?.invocation.modelInvocable) return { name, provider: skill.provider, content: withResources(skill) }
      throw new HarnessError(
        `You have no skill named ${JSON.stringify(name)}. Use a name from the list.`,
        'UNKNOWN_SKILL',
      )
    },
  })
}

function commandOf(ctx: Context, { name, description, provider }: SkillSummary): CommandDefinition {
  return {
    name,
    description: description.slice(0, 2000),
    fallback: true,
    fromFile: provider === 'files',
    async handler({ agent, rawInput, signal }) {
      const skill = await ctx.skills.get(name, { signal })
      if (!skill) return { kind: 'error', text: `The skill ${name} is gone.` }
      const input = rawInput.trim()
      const parts = skill.content.split('$ARGUMENTS')
      const text =
        `${withResources({ ...skill, content: parts.join(input) })}\n\n${parts.length > 1 ? '' : input}`.trim()
      agent.followup(createUserMessage({ content: lines(text), source: { kind: 'user', form: 'skill' } }))
      return { kind: 'success' }
    },
  }
}

function withResources({ content, resourceBase: base }: Skill): string {
  if (!base) return content
  const place = base.kind === 'directory' ? base.path : base.kind === 'url' ? base.url : base.description
  return `${content}\n\n[The files that this skill names are in ${place}]`
}
