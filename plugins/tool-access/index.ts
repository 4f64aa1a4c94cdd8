// The model's way to ask for more than its sandbox has. The supervisor asks the user, and does the granting.
import { defineTool, ToolArgsError, type Context } from '../../sdk/index.ts'
import { lines, record, requiredBoolean, requiredString } from '../shared/tool-output.ts'

export const name = 'tool-access'
export const inject = ['tools', 'approval']

const kinds = {
  host: { type: 'string', description: 'Such as example.com (port 443) or example.com:8080.' },
  path: { type: 'string', description: "The absolute path of a file or folder on the user's machine." },
  write: { type: 'boolean', description: 'Whether the path must be writable too.' },
} as const

export function apply(ctx: Context): void {
  // A model that is offered what the policy can never give asks for it again and again.
  const askable = ctx.approval.askable()
  const offered = Object.entries(kinds).filter(([kind]) => askable[kind as keyof typeof kinds])
  if (offered.length === 0) return
  ctx.tools.register(
    defineTool({
      name: 'request_access',
      description:
        'Ask the user to let commands and file tools reach one host, or one path outside the workspace. Ask only for what the task needs and the sandbox lacks. If the answer is no, do not ask again.',
      parameters: {
        ...(Object.fromEntries(offered) as typeof kinds),
        reason: { ...requiredString, description: 'One sentence, shown to the user.' },
      },
      output: {
        schema: record({ granted: requiredBoolean, explanation: requiredString }),
        render: (_args, { granted, explanation }) => lines(`${granted ? 'Granted' : 'Not granted'}: ${explanation}`),
      },
      async execute({ host, path, write, reason }, { agent, signal }) {
        // Some models fill in every argument, with an empty text for those that they do not mean.
        const wanted = [...(host ? [{ host }] : []), ...(path ? [{ path, write }] : [])]
        if (wanted.length === 0) throw new ToolArgsError(['give a host or a path'])
        if (!agent) throw new Error('Access is granted to a session, and this call belongs to none')
        const answers = []
        for (const each of wanted) answers.push(await ctx.approval.requestAccess({ ...each, agent, reason, signal }))
        return {
          granted: answers.every(({ granted }) => granted),
          explanation: answers.map(({ explanation }) => explanation).join(' '),
        }
      },
    }),
  )
}
