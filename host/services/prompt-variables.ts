// What only the supervisor knows about where the model is and what it may do. Prompts use these as {{name}}.
import type { Context } from '../../kernel/index.ts'
import { aCommand } from '../../policies/index.ts'
import { Authority } from '../authority.ts'
import type { Core } from '../core.ts'

export const promptVariables = {
  name: 'prompt-variables',
  inject: ['systemPrompt'],
  apply(ctx: Context, { core }: { core: Core }): void {
    let access: Promise<string> | undefined
    ctx.systemPrompt.variable('cwd', () => core.workspace)
    ctx.systemPrompt.variable('platform', () => process.platform)
    ctx.systemPrompt.variable('model', ({ agent }) => agent?.options.model ?? '')
    // The day that the session began, since a prompt that changed at midnight would lose the provider's cache.
    ctx.systemPrompt.variable('date', ({ agent }) =>
      new Date(agent?.session.header.createdAt ?? Date.now()).toISOString().slice(0, 10),
    )
    ctx.systemPrompt.variable('access', () => (access ??= describeAccess(core)))
  },
}

async function describeAccess(core: Core): Promise<string> {
  const backend = await core.backend()
  if (backend.name === 'none') {
    return "- There is no sandbox: commands and file tools act directly on the user's machine. Stay inside the workspace."
  }
  const commands = new Authority(core, aCommand)
  const { hosts, paths } = commands.grants
  const extra = paths.map(({ path, write }) => `${path} (${write ? 'writable' : 'read-only'})`)
  const others =
    core.approvals.answerer && core.policy.unlisted === 'ask'
      ? 'A connection to any other host waits for the user to approve it.'
      : 'Every other host is refused, and nobody is there to approve one.'
  return [
    `- Commands and file tools run in one sandbox. The workspace is ${commands.may('workspace:write') ? 'writable' : 'read-only'}.`,
    backend.hasNoNamespaces
      ? '- $HOME and $TMPDIR are private to this session. /tmp, Unix sockets and UDP cannot be used. System folders are read-only.'
      : "- $HOME and /tmp are private to this session. System folders are read-only, and the user's other files are not there.",
    ...(extra.length > 0 ? [`- Also visible: ${extra.join(', ')}.`] : []),
    `- Git's hooks and config ${backend.guarantees.includes('git') ? 'cannot' : 'must not'} be changed.`,
    `- Network goes through a proxy that is already set up. Allowed hosts: ${hosts.join(', ') || 'none'}. ${others}`,
  ].join('\n')
}
