import type { Context } from '../../../kernel/index.ts'
import type { Api, Off } from '../../../sdk/contracts/define.ts'
import type { WebRoute, webServer } from '../../../sdk/contracts/web-server.ts'
import { exchange } from './http-exchange.ts'

type Remote = Api<typeof webServer>

/** Plugins call these as they start, for their browser half. The rest of such a plugin can still work. */
function refused(method: string, why: string): (this: { ctx: Context }) => Off {
  return function () {
    this.ctx.logger.warn(`webServer.${method} is not supported and does nothing: ${why}`)
    return () => {}
  }
}

export const webServerFacade = {
  register(this: { ctx: Context }, remote: Remote, route: WebRoute): Off {
    const { kind, path } = route
    const report = (error: unknown): void => this.ctx.logger.error(`The route ${path} failed:`, error)
    return remote.register({ kind, path, respond: (request) => exchange(route.handler.bind(route), request, report) })
  },
  host: { get: (remote: Remote): string => remote.address().host },
  port: { get: (remote: Remote): number => remote.address().port },
  tapIndex: refused('tapIndex', "no plugin may change the web app's page"),
  registerFallback: refused('registerFallback', 'paths without a route belong to the web app'),
  registerUpgrade: refused('registerUpgrade', 'a route cannot take over a connection'),
}
