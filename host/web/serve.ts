// The life of `cordon web`. The server's row runs in a harness of its own, with no workspace to speak of and no other
// plugin, so it starts even where no sandbox works, and nothing that a workspace mounts can name its services.
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { ServerSetup } from '../../sdk/contracts/web-app-views.ts'
import type { WebHost } from '../../sdk/contracts/web-app.ts'
import type { ServerAddress } from '../../sdk/contracts/web-server.ts'
import { UserError } from '../errors.ts'
import { Harness } from '../harness.ts'
import { distPath } from '../paths.ts'
import type { WebServer } from '../services/web-server.ts'
import { Desk, type DeskOptions } from './desk.ts'
import { serverRowId } from './places.ts'

export interface ServeOptions extends DeskOptions {
  server: Omit<ServerSetup, 'assets'>
  onReady(address: ServerAddress): void
}

/** Serves until `stopped` resolves or the server fails for good. */
export async function serve<T>(options: ServeOptions, stopped: Promise<T>): Promise<T> {
  const empty = mkdtempSync(join(tmpdir(), 'cordon-web-'))
  const desk = new Desk(options)
  let front: Harness | undefined
  try {
    front = await Harness.open({ ...options, workspace: empty, mounts: ({ id }) => id === serverRowId })
    const { ctx, core, compositions } = front
    const failed = new Promise<never>((_, reject) => ctx.on('internal/fatal', reject))
    const setup = { ...options.server, assets: distPath('web') }
    let address: ServerAddress | undefined
    const opening = Promise.withResolvers<unknown>()
    desk.places.onOpen.add((harness) => {
      harness.core.credentials.redactor.add('CORDON_WEB_TOKEN', setup.token)
      if (address) routesOf(harness).announce({ ...address, trustedHosts: setup.trustedHosts })
    })
    const host: WebHost = {
      // A server that is restarted takes the same port, so open tabs find it again.
      setup: async () => ({ ...setup, ...address }),
      listening: async (announced) => void (address = announced),
      async *route(request) {
        await opening.promise
        const servers = desk.places.running().map(routesOf)
        const owner = servers.find((server) => server.match(request)) ?? routesOf(front!)
        yield* owner.dispatch(request)
      },
    }
    ctx.provide('webHost', host)
    ctx.provide('webApp', desk.api(core.credentials))
    await ctx.registry.settled()
    await compositions.start()
    if (!address) throw new UserError(`Nothing in the profile ${options.profile} serves the app. Add the web bundle.`)
    const { workspace } = desk.welcome()
    // The first page shows whatever goes wrong here.
    opening.resolve(workspace && desk.places.open({ workspace }).catch((error: Error) => core.notify(error.message)))
    options.onReady(address)
    return await Promise.race([stopped, failed])
  } finally {
    await Promise.all([front?.close(), desk.close()]).finally(() => rmSync(empty, { recursive: true, force: true }))
  }
}

function routesOf({ ctx }: Harness): WebServer {
  return ctx.get('webServer') as unknown as WebServer
}
