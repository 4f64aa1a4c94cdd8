import { describeDenial, formatHost, type Decision, type Principal } from '../../policies/index.ts'
import { oneLine } from '../terminal-text.ts'

/** The gate refused. Nothing was sent to the host. */
export class EgressDenied extends Error {
  override readonly name = 'EgressDenied'
  readonly code = 'EGRESS_DENIED'
  readonly host: string
  readonly port: number
  readonly rule: string

  constructor(principal: Principal, host: string, port: number, decision: Decision) {
    super(describeDenial(principal, { kind: 'host', host, port }, { ...decision, effect: 'deny' }))
    this.host = host
    this.port = port
    this.rule = decision.rule
  }
}

/** The gate allowed it, and the network failed. */
export class EgressFailed extends Error {
  override readonly name = 'EgressFailed'
  readonly code = 'EGRESS_FAILED'

  constructor(host: string, port: number, cause: unknown) {
    const { message, code } = cause as NodeJS.ErrnoException
    super(oneLine(`The connection to ${formatHost(host, port)} failed: ${message || code}`), { cause })
  }
}
