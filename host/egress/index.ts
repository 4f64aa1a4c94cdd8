export { EgressDenied, EgressFailed } from './errors.ts'
export type { FetchRequest, FetchResponse } from './fetch.ts'
export { EgressGate, type EgressContext, type EgressOptions } from './gate.ts'
export { egressRules } from './rules.ts'
