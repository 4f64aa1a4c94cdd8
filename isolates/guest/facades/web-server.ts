import type { Context } from '../../../kernel/index.ts'
import type { Api, Off } from '../../../sdk/contracts/define.ts'
import type { WebRoute, webServer } from '../../../sdk/contracts/web-server.ts'
import { failing, skippable } from '../unsupported.ts'
import { exchange } from './http-exchange.ts'

type Remote = Api<typeof webServer>

/** The supervisor refuses these, and audits that. */
function forbidden(method: 'tapIndex' | 'registerFallback'): (remote: Remote) => void {
  return (remote) => {
    try {
      remote[method]()
    } catch (error) {
      throw skippable(error as Error)
    }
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
  tapIndex: forbidden('tapIndex'),
  registerFallback: forbidden('registerFallback'),
  ...failing('webServer', 'registerUpgrade'),
}
