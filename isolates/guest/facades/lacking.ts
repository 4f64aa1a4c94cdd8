// Services whose contracts are DSH's own, but for these members.
import type { Agent } from '../../../sdk/contracts/agents.ts'
import { failing } from '../unsupported.ts'

export const commandsFacade = failing('commands', 'find', 'execute')

export const credentialsFacade = failing(
  'credentials',
  ...['readRecord', 'describeRecord', 'listRecords', 'modifyRecord', 'deleteRecord'],
)

export const planModeFacade = {
  ...failing('planMode', 'set'),
  get: (_remote: unknown, agent: Agent): { active: boolean } => ({ active: agent.ctx.planMode.isActive() }),
}
