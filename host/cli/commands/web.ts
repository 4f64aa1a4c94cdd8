import { randomBytes } from 'node:crypto'
import { isIPv6 } from 'node:net'
import { constants } from 'node:os'
import { exitCodes, UserError } from '../../errors.ts'
import { oneLine } from '../../terminal-text.ts'
import { harnessFlags, harnessHelp, harnessOptions, parseFlags, positive } from '../flags.ts'

const help = `Usage: cordon web [options]

Serves the web app, and prints its URL. The URL holds a token: whoever has it acts as you.

  --port N                  0 picks a free one (default: 3080)
  --host ADDRESS            Where to listen; 0.0.0.0 in a container (default: 127.0.0.1)
  --trusted-host NAME       A name beside localhost by which your browser reaches it; may be repeated
  --model [PROVIDER/]MODEL  The model that a new session is offered first
  --idle SECONDS            How long an idle session keeps its sandbox (default: 600)
${harnessHelp.replace('default: headless', 'default: web')}

CORDON_WEB_TOKEN sets the token, so that the URL outlives a restart. Otherwise each start makes a new one.
`

const { json: _, ...shared } = harnessFlags
const options = {
  ...shared,
  port: { type: 'string' },
  host: { type: 'string' },
  'trusted-host': { type: 'string', multiple: true },
  model: { type: 'string' },
  idle: { type: 'string' },
} as const

const loopback = ['127.0.0.1', 'localhost', '::1']
const everywhere = ['0.0.0.0', '::']

export async function main(argv: string[]): Promise<number> {
  const { flags, operands } = parseFlags('web', argv, options)
  if (flags.help) {
    process.stdout.write(help)
    return exitCodes.done
  }
  if (operands.length > 0) throw new UserError('cordon web takes only flags. See "cordon web --help".')
  const { host = '127.0.0.1', port = '3080', profile = 'web', model } = flags
  if (!/^\d{1,5}$/.test(port) || Number(port) > 65_535) {
    throw new UserError(`--port takes a number from 0 to 65535, not "${oneLine(port, 40)}".`)
  }
  if (!host) throw new UserError('--host takes an address, such as 127.0.0.1.')
  const token = process.env.CORDON_WEB_TOKEN || randomBytes(32).toString('base64url')
  if (!/^[\w-]{20,200}$/.test(token)) throw new UserError('CORDON_WEB_TOKEN takes 20 to 200 letters, digits, - or _.')
  // Or a plugin could ask for it as a secret.
  delete process.env.CORDON_WEB_TOKEN
  const idleMs = 1000 * (positive('--idle', flags.idle, { whole: false }) ?? 600)
  const name = everywhere.includes(host) ? '127.0.0.1' : isIPv6(host) ? `[${host}]` : host
  const server = { host, port: Number(port), token, trustedHosts: [name, ...(flags['trusted-host'] ?? [])] }
  const harness = harnessOptions({ ...flags, profile })

  function onReady({ port }: { port: number }): void {
    process.stdout.write(`http://${name}:${port}/?token=${token}\n`)
    if (!loopback.includes(host)) harness.notify(`Listening on ${host} without TLS: the network can read the token.`)
    harness.notify('Open that URL in your browser. Ctrl-C stops the server.')
  }
  const { serve } = await import('../../web/serve.ts')
  return serve({ ...harness, model, idleMs, server, onReady }, interruption())
}

/** Gives the exit code. A second signal ends the process at once, and its sandboxes then end by themselves. */
function interruption(): Promise<number> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
      process.once(signal, () => resolve(128 + constants.signals[signal]))
    }
  })
}
