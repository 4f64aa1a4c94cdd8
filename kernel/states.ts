export const FiberState = { PENDING: 0, LOADING: 1, ACTIVE: 2, FAILED: 3, DISPOSED: 4, UNLOADING: 5 } as const
export type FiberState = (typeof FiberState)[keyof typeof FiberState]

/** Indexed by `FiberState`. */
export const fiberStateNames = ['pending', 'loading', 'active', 'failed', 'disposed', 'unloading'] as const
