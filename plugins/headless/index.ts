// The progress of `cordon run`, on standard error.
import type { Context } from '../../sdk/index.ts'
import { Report } from './report.ts'

export const name = 'headless'
export const inject = ['commandLine']

export function apply(ctx: Context): void {
  let report: Report | undefined
  ctx.commandLine.report({
    begin(agent) {
      report = new Report(ctx.commandLine, { sessionId: agent.id, workspace: agent.session.header.cwd })
      agent.ctx.on('session/event', (_session, event) => report!.add(event), { except: Report.ignored })
    },
    end: () => report?.end(),
  })
}
