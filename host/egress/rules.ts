import {
  decide,
  forbids,
  formatHost,
  inlineYaml,
  limitsFor,
  maySendSecret,
  ruleAllowing,
} from '../../policies/index.ts'
import type { Policy } from '../../policies/index.ts'
import { isApproved, refusedDecision, type Approvals } from '../approvals/index.ts'
import type { Redactor } from '../secrets/index.ts'
import type { EgressOptions } from './gate.ts'

/** The options that make a gate follow the policy: `new EgressGate({ ...egressRules(...), env, audit })`. */
export function egressRules(
  policy: () => Policy,
  approvals: Pick<Approvals, 'request'>,
  redactor: Redactor,
): Required<Pick<EgressOptions, 'authorize' | 'forbids' | 'secrets' | 'limits'>> {
  return {
    async authorize(principal, host, port, { sessionId, signal }) {
      const capability = { kind: 'host', host, port } as const
      const decision = decide(policy(), principal, capability)
      if (decision.effect !== 'ask') return decision
      const outcome = await approvals.request({ principal, sessionId, capability, signal })
      if (!isApproved(outcome)) return refusedDecision(decision, outcome)
      return { effect: 'allow', rule: `approved (${outcome})`, remedy: '' }
    },
    forbids: (principal, host, port) => forbids(policy(), principal, { kind: 'host', host, port }),
    limits: (principal) => limitsFor(policy(), principal),
    secrets: {
      find: (text) => redactor.find(text),
      decide(principal, name, host, port) {
        if (maySendSecret(policy(), principal, name, host, port)) return { effect: 'allow', rule: 'bound', remedy: '' }
        const capability = { kind: 'secret', name } as const
        const allow = { secrets: [{ name, hosts: [formatHost(host, port)] }] }
        const binding = inlineYaml({ ...ruleAllowing(principal, capability), allow })
        const remedy = forbids(policy(), principal, capability)
          ? 'leave the secret out of the request'
          : `add this to the rules in ${policy().file}: ${binding}`
        return {
          effect: 'deny',
          rule: `the request carries the secret ${name}, which is not bound to this host`,
          remedy,
        }
      },
    },
  }
}
