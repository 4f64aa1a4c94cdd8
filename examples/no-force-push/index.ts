// A policy. It catches mistakes; a command can always be spelled another way, and then the sandbox is what holds.
import type { Context } from 'cordon-harness/sdk'

export function apply(ctx: Context): void {
  ctx.on('tools/pre-execute', (exec, next) => {
    const { command = '' } = exec.arguments as { command?: string }
    if (exec.name !== 'bash' || !/\bgit\b.*\bpush\b.*\s(-f|--force)(\s|$)/.test(command)) return next()
    return { kind: 'deny', reason: 'A force push can lose the work of others. Use --force-with-lease.' }
  })
}
