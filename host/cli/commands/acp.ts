import { Readable, Writable } from 'node:stream'
import { exitCodes, UserError } from '../../errors.ts'
import { harnessFlags, harnessHelp, harnessOptions, parseFlags, positive } from '../flags.ts'
import { onEndingSignal } from '../signals.ts'

const help = `Usage: cordon acp [options]

Speaks the Agent Client Protocol on standard input and output. An editor starts it, and names each session's workspace.

  --model [PROVIDER/]MODEL
  --max-steps N             Stop a turn after N replies of the model
${harnessHelp.replace(/^ {2}--workspace.*\n/, '')}
`

const { json: _json, workspace: _workspace, ...shared } = harnessFlags
const options = { ...shared, model: { type: 'string' }, 'max-steps': { type: 'string' } } as const

export async function main(argv: string[]): Promise<number> {
  const { flags, operands } = parseFlags('acp', argv, options)
  if (flags.help) {
    process.stdout.write(help)
    return exitCodes.done
  }
  if (operands.length > 0) throw new UserError('cordon acp takes only flags. See "cordon acp --help".')
  const session = { model: flags.model, maxSteps: positive('--max-steps', flags['max-steps'], { whole: true }) }
  const harness = harnessOptions(flags)
  if (process.stdin.isTTY) harness.notify('This command is for an editor to start. Ctrl-C stops it.')

  const [{ ndJsonStream }, { EditorServer }] = await Promise.all([
    import('@agentclientprotocol/sdk'),
    import('../../acp/server.ts'),
  ])
  const stream = ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin) as ReadableStream)
  const server = new EditorServer(stream, { harness, session })
  const interrupted = Promise.withResolvers<number>()
  const stopWatching = onEndingSignal(interrupted.resolve)
  const exitCode = await Promise.race([server.closed.then(() => exitCodes.done), interrupted.promise])
  await server.dispose().finally(stopWatching)
  process.stdin.destroy()
  return exitCode
}
