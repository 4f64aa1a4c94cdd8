// The model asks for a host or a path that its commands cannot reach yet.
import { isAbsolute, resolve } from 'node:path'
import { aCommand, describeCapability, describeDenial, parseHostPattern } from '../../policies/index.ts'
import type { Capability } from '../../policies/index.ts'
import type { AccessAnswer, AccessRequest } from '../../sdk/contracts/approval.ts'
import { ToolArgsError } from '../../sdk/errors.ts'
import { isApproved, refusedDecision } from '../approvals/index.ts'
import { Authority } from '../authority.ts'
import type { Runners } from '../cells/runners.ts'
import { whyUnmountable } from '../cells/views.ts'
import type { Core } from '../core.ts'
import { isWithin } from '../sandbox/files.ts'
import { sandboxHome } from '../sandbox/mounts.ts'
import { rootOf } from './lineage.ts'

/** The machine's own would take the place of the sandbox's. */
const systemFolders = ['/bin', '/dev', '/lib', '/lib64', '/proc', '/sbin', '/sys', '/usr']

const spans = { once: 'for your next tool call only', session: 'for this session', always: 'from now on' }
const restart = 'which ends its background commands'

export async function requestAccess(core: Core, runners: Runners, request: AccessRequest): Promise<AccessAnswer> {
  // A subagent works in its root's sandbox.
  const session = rootOf(request.agent.session)
  const commands = new Authority(core, aCommand)
  const capability = capabilityOf(request, core.workspace)
  const what = describeCapability(capability)
  const path = capability.kind === 'path' ? capability.path : undefined
  if (path === '/tmp' || (path && isWithin(path, sandboxHome))) {
    return { granted: true, explanation: `The sandbox has its own ${path}, which is already writable.` }
  }
  if (path && systemFolders.some((folder) => isWithin(path, folder))) {
    return { granted: false, explanation: `${path} is part of the sandbox's system, and stays as it is.` }
  }

  core.livePolicy.refresh()
  const decision = commands.decide(capability)
  let explanation = `Commands may already ${what}.`
  if (decision.effect === 'deny' || (decision.effect === 'ask' && capability.kind === 'permission')) {
    return { granted: false, explanation: commands.refuse(capability, session.id).message }
  }
  if (decision.effect === 'ask') {
    const { reason, signal } = request
    const note = `"Once" covers the next tool call.${path ? ` The sandbox restarts, ${restart}.` : ''}`
    const asking = { principal: aCommand, sessionId: session.id, capability, reason, note, signal }
    const outcome = await core.approvals.request({ ...asking, forNextCall: true })
    if (!isApproved(outcome)) {
      return { granted: false, explanation: describeDenial(aCommand, capability, refusedDecision(decision, outcome)) }
    }
    explanation = `Commands may ${what} ${spans[outcome]}.`
  }
  if (!path) return { granted: true, explanation }

  // Only now, or the answer would tell the model what the user's machine holds.
  const why = whyUnmountable(path)
  if (why) return { granted: false, explanation: `${why}. Ask for the real path of something that exists.` }
  core.livePolicy.refresh()
  const hasRestarted = runners.show(session)
  return {
    granted: true,
    explanation: hasRestarted ? `${explanation} The sandbox restarted, ${restart}.` : explanation,
  }
}

function capabilityOf({ host, path, write = false }: AccessRequest, workspace: string): Capability {
  if (host !== undefined && path === undefined) {
    const url = /^https?:\/\//i.test(host) ? URL.parse(host) : null
    const named = parseHostPattern(url?.host ?? host)
    if (!named || named.wildcard)
      throw new ToolArgsError(['host must be one host, such as example.com or example.com:80'])
    return { kind: 'host', host: named.host, port: named.port ?? (url?.protocol === 'http:' ? 80 : 443) }
  }
  if (path === undefined || host !== undefined) throw new ToolArgsError(['give either host or path'])
  if (!isAbsolute(path) && /^[~$]/.test(path)) throw new ToolArgsError(['path is not expanded: write it out from /'])
  const absolute = resolve(workspace, path)
  // The workspace is mounted as a whole. A mount inside it could lay open what that one protects.
  if (isWithin(absolute, workspace))
    return { kind: 'permission', permission: write ? 'workspace:write' : 'workspace:read' }
  return { kind: 'path', path: absolute, write }
}
