// A channel for DSH's remote calls is one more of the plugin's routes.
import type { Context } from '../../../kernel/index.ts'
import type { Api, Off } from '../../../sdk/contracts/define.ts'
import type { connection } from '../../../sdk/contracts/web-server.ts'
import { failing } from '../unsupported.ts'
import { answeringCalls, type Handler } from './json-calls.ts'

function rpc(this: { ctx: Context }, remote: Api<typeof connection>): object {
  const handle = (channel: string, handler: Handler): Off =>
    remote.register({ kind: 'prefix', path: channel, respond: answeringCalls(this.ctx, channel, handler) })
  return { handle, ...failing('connection.rpc', 'intercept') }
}

export const connectionFacade = { rpc: { get: rpc } }
