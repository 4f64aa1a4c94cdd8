import type { Context } from '../../../kernel/index.ts'
import type { Api, Off } from '../../../sdk/contracts/define.ts'
import type { WebRoute, webServer, WebUpgradeRoute } from '../../../sdk/contracts/web-server.ts'
import { dshLibrary } from '../dsh/load.ts'
import { notSupported, warnOfSkip } from '../unsupported.ts'
import { exchange } from './http-exchange.ts'

type Remote = Api<typeof webServer>
type Caller = { ctx: Context }

/** The supervisor refuses these, and audits that. They only dress the page, so the plugin goes on without them. */
function forbidden(method: 'tapIndex' | 'registerFallback'): (this: Caller, remote: Remote) => Off {
  return function (remote) {
    try {
      remote[method]()
    } catch (error) {
      warnOfSkip(this.ctx, error)
    }
    return () => {}
  }
}

function reporter({ logger }: Context, path: string): (error: unknown) => void {
  return (error) => logger.error(`The route ${path} failed:`, error)
}

export const webServerFacade = {
  register(this: Caller, remote: Remote, route: WebRoute): Off {
    const { kind, path } = route
    const report = reporter(this.ctx, path)
    return remote.register({ kind, path, respond: (request) => exchange(route.handler.bind(route), request, report) })
  },
  registerUpgrade(this: Caller, remote: Remote, route: WebUpgradeRoute): Off {
    const { path } = route
    if (!globalThis.process?.getBuiltinModule) throw notSupported('webServer.registerUpgrade in an isolate')
    const respond = dshLibrary().upgrading(route, reporter(this.ctx, path))
    return remote.register({ kind: 'upgrade', path, respond })
  },
  host: { get: (remote: Remote): string => remote.address().host },
  port: { get: (remote: Remote): number => remote.address().port },
  tapIndex: forbidden('tapIndex'),
  registerFallback: forbidden('registerFallback'),
}

export const webRuntimeFacade = {
  trustedHosts: { get: (remote: Remote): string[] => remote.address().trustedHosts ?? [] },
  /** DSH trusts these unasked. Cordon trusts only what the user names. */
  lanAddresses: { get: (): string[] => [] },
}
