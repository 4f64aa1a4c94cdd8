// Most files here make up a library, which a cell loads only if its plugin needs one of them.
import { scope } from '../../globals/bridge.ts'
import type * as Library from '../../globals/libraries/dsh.ts'

/** DSH's services that need nothing of the supervisor's beyond what other services give. Each cell has its own. */
const localServices = ['invariants', 'sessionTitle', 'typert'] as const
export type LocalService = (typeof localServices)[number]

let library: typeof Library | undefined

export function isLocal(service: string): service is LocalService {
  return localServices.some((each) => each === service)
}

export function dshLibrary(): typeof Library {
  return (library ??= scope.__cordon.library('dsh') as typeof Library)
}
