import { constants } from 'node:os'
import { exitCodes, UserError } from '../../errors.ts'
import type { HarnessOptions } from '../../harness.ts'
import type { Inspection } from '../../inspect/index.ts'
import type { LiveSession, Sessions } from '../../services/sessions/index.ts'
import { plain } from '../../terminal-text.ts'
import { harnessFlags, harnessHelp, harnessOptions, parseFlags } from '../flags.ts'

const help = `Usage: cordon inspect [options]

Starts the plugins as a run would, with one session, and shows each one's state, cell, services, effects, CPU time and
memory. For one that has not started, it says why. It needs no key, asks no model and keeps no session.
If a row stops start-up, it shows how far that got, and exits as a run would.

  --json                    Print one JSON value
  --mermaid                 Print a Mermaid flowchart
${harnessHelp}
`

export async function main(argv: string[]): Promise<number> {
  const { flags, operands } = parseFlags('inspect', argv, { ...harnessFlags, mermaid: { type: 'boolean' } })
  if (flags.help) {
    process.stdout.write(help)
    return exitCodes.done
  }
  if (operands.length > 0) throw new UserError('cordon inspect takes only flags. See "cordon inspect --help".')
  if (flags.json && flags.mermaid) throw new UserError('Give either --json or --mermaid, not both.')
  const { renderMermaid, renderTree } = await import('../../inspect/index.ts')
  const render = flags.mermaid ? renderMermaid : renderTree
  await inspectOneSession(harnessOptions(flags), (inspection) => {
    process.stdout.write(flags.json ? `${plain(JSON.stringify(inspection, null, 2))}\n` : render(inspection))
  })
  return exitCodes.done
}

const endingSignals = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const

/** A start that fails is shown as far as it got, and then throws as it would in a run. */
async function inspectOneSession(options: HarnessOptions, show: (inspection: Inspection) => void): Promise<void> {
  const [{ Harness }, { inspect }, { CommandLine }, { removeSession }, { serverRowId }] = await Promise.all([
    import('../../harness.ts'),
    import('../../inspect/index.ts'),
    import('../../services/command-line.ts'),
    import('../../services/sessions/remove.ts'),
    import('../../web/places.ts'),
  ])
  // The web app's server is no part of a workspace's tree, and only `cordon web` can start it.
  const harness = await Harness.open({ ...options, mounts: ({ id }) => id !== serverRowId })
  const { ctx, core, compositions } = harness
  ctx.plugin(CommandLine, { reporters: new Set<never>(), progress() {} })
  ctx.on('internal/rows-refused', async () => show(await inspect(harness)))

  const interrupted = Promise.withResolvers<never>()
  const interrupt = (signal: NodeJS.Signals): void =>
    interrupted.reject(new UserError(`Interrupted by ${signal}.`, 128 + constants.signals[signal]))
  const unlessInterrupted = <T>(work: Promise<T>): Promise<T> => Promise.race([work, interrupted.promise])
  for (const signal of endingSignals) process.once(signal, interrupt)
  let session: LiveSession | undefined
  try {
    await unlessInterrupted(harness.start())
    const header = {
      cwd: core.workspace,
      agentPreset: options.preset ?? 'standard',
      sandbox: (await core.backend()).name,
    }
    session = await (ctx.get('sessions') as unknown as Sessions).create(header)
    await unlessInterrupted(compositions.mountPreset(session))
    ctx.emit('internal/session-wanted', session)
    await unlessInterrupted(ctx.registry.settled())
    show(await unlessInterrupted(inspect(harness)))
  } finally {
    try {
      await harness.close()
    } finally {
      if (session) await removeSession(core.home, session.id)
      for (const signal of endingSignals) process.off(signal, interrupt)
    }
  }
}
