// A worker that reaches for a path outside its sandbox just finds nothing there. When that ends a tool call, the user is
// asked, or told which grant it would take. When the plugin carries on, the attempt is only audited.
import { existsSync } from 'node:fs'
import type { Attempt } from '../../isolates/wire/control.ts'
import type { Capability } from '../../policies/index.ts'
import type { HostedTool } from '../../sdk/contracts/tools.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import { Authority } from '../authority.ts'
import type { CellOwner } from '../cells/cell.ts'
import type { Core } from '../core.ts'
import { isWithin, realPath } from '../sandbox/files.ts'
import type { Caller } from '../services/caller.ts'
import { pluginHome } from './data.ts'

const nodeFailure = /\b(ENOENT|EROFS): [a-z -]+, (\w+) '(\/[^']{1,1000})'/

export function askingForPaths(tool: HostedTool, owner: Caller, core: Core): HostedTool {
  if (owner.principal.kind !== 'plugin' || !(owner instanceof Authority)) return tool
  const run: HostedTool['run'] = async (exec) => {
    try {
      return await tool.run(exec)
    } catch (error) {
      const { message } = error as Error
      const wanted = wantedBy(message, core)
      if (!wanted || owner.allows(wanted)) throw error
      const outcome = await owner.obtain(wanted, { sessionId: exec.agent?.id, signal: exec.signal }).then(
        () => 'The user has now allowed that, and the plugin is starting again. Repeat the call.',
        (denial: Error) => `Its sandbox does not show that: ${denial.message}`,
      )
      throw new HarnessError(`${message}. ${outcome}`, 'PERMISSION_DENIED')
    }
  }
  return { ...tool, run }
}

/** The worker learns nothing from its report, not even whether the path exists. */
export function attemptRecorder({ core, authority, session }: CellOwner): (attempt: Attempt) => void {
  const { principal } = authority
  let count = 0
  return ({ kind, text }) => {
    if (++count > fixedLimits.attemptsReported) return
    const entry = { principal, sessionId: session?.id, reportedBy: 'the plugin' }
    if (kind === 'program') return core.audit.record({ type: 'sandbox', ...entry, program: text })
    const [, code, call, path] = nodeFailure.exec(text) ?? []
    // What the host lacks too was not kept from it.
    if (!path || (code === 'ENOENT' && !existsSync(path))) return
    const wanted = wantedBy(text, core)
    if (wanted ? authority.allows(wanted) : isWithin(path, pluginHome(core.home, principal.name))) return
    core.audit.record({ type: 'sandbox', ...entry, refused: call, path })
  }
}

function wantedBy(message: string, { home, workspace }: Core): Capability | undefined {
  const [, code, call, given] = nodeFailure.exec(message) ?? []
  if (!given || given.split('/').includes('..')) return undefined
  const write = code === 'EROFS' || call === 'mkdir'
  if (isWithin(given, workspace))
    return { kind: 'permission', permission: write ? 'workspace:write' : 'workspace:read' }
  // Its own package, home and /tmp are there already.
  if (isWithin(given, realPath(home)) || (isWithin(given, '/tmp') && !existsSync(given))) return undefined
  return { kind: 'path', path: realPath(given), write }
}
