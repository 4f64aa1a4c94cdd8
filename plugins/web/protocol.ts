// What a tab and the server say on their socket: the methods of the `webApp` contract, as JSON.

export const socketPath = '/socket'
/** A browser can set no header on a socket, so the token is offered as a second protocol. */
export const socketProtocol = 'cordon'
/** The page in which a plugin's panel runs. */
export const framePath = '/frame'
export const maxMessageBytes = 24 * 1024 * 1024
/** The supervisor ends a cell that sends it something deeply nested, and that would cut off every tab. */
export const maxDepth = 32

/** Without a method, it withdraws the call of that id. */
export interface TabMessage {
  id: number
  method?: string
  request?: object
}

/** A stream sends any number of `item`s first. Every call ends with `done` or `error`. */
export type ServerMessage = { id: number } & ({ item: unknown } | { done: true; result?: unknown } | { error: string })

export function fits(value: unknown, depth: number): boolean {
  return (
    typeof value !== 'object' || !value || (depth > 0 && Object.values(value).every((each) => fits(each, depth - 1)))
  )
}
