import type { Api } from '../../../sdk/contracts/define.ts'
import type { SubagentKind, SubagentRequest, SubagentResult, SubagentRun } from '../../../sdk/contracts/subagents.ts'
import type { subagents } from '../../../sdk/contracts/subagents.ts'
import { failing } from '../unsupported.ts'

export const subagentsFacade = {
  ...failing('subagents', 'registerProvider', 'getProvider', 'listChildren', 'listDescendants'),
  ...failing('subagents', 'startContinuable', 'registerContinuableSetup', 'followup', 'interrupt', 'reportFrom'),
  list: (): SubagentKind[] => ['fork', 'spawn'],

  async start(remote: Api<typeof subagents>, kind: SubagentKind, request: SubagentRequest): Promise<SubagentRun> {
    const updates = remote.launch(kind, request)[Symbol.asyncIterator]()
    const { id } = (await updates.next()).value
    const dispose = async (): Promise<void> => void (await updates.return?.())
    const result = updates.next().then(
      ({ value }): SubagentResult => value?.result ?? { output: [], stopReason: 'aborted' },
      (error: Error): SubagentResult => ({ output: [], stopReason: 'error', diagnostic: error.message }),
    )
    return { id, result: result.finally(dispose), dispose }
  },
}
