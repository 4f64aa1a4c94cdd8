// The entry point of an isolate cell. The runner calls what this exports, and nothing else.
import { Guest } from './guest.ts'
import { link } from './isolate-link.ts'

export const receive = link((platform) => new Guest(platform))
