// The agent on whose behalf the running code works. An isolate cannot follow that past an `await`, as Node can.
import type { Agent } from '../../../sdk/contracts/agents.ts'

const hooks = globalThis.process?.getBuiltinModule?.('node:async_hooks')
const storage = hooks && new hooks.AsyncLocalStorage<Agent | undefined>()
let current: Agent | undefined

export function currentInitiator(): Agent | undefined {
  return storage ? storage.getStore() : current
}

export function withInitiator<Result>(agent: Agent | undefined, work: () => Result): Result {
  if (storage) return storage.run(agent, work)
  const outer = current
  current = agent
  try {
    return work()
  } finally {
    current = outer
  }
}
