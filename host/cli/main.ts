// The `cordon` command. It loads only the command that was asked for.
import { enableCompileCache } from 'node:module'
import { exitCodes, UserError } from '../errors.ts'
import { compileCache, packageVersion } from '../paths.ts'
import { oneLine } from '../terminal-text.ts'

interface Command {
  summary: string
  load(): Promise<{ main(argv: string[]): Promise<number> }>
}

const commands: Record<string, Command> = {
  run: { summary: 'Do one task in the current folder', load: () => import('./commands/run.ts') },
  web: { summary: 'Work with the agent in your browser', load: () => import('./commands/web.ts') },
  acp: { summary: 'Serve an editor over the Agent Client Protocol', load: () => import('./commands/acp.ts') },
  demo: {
    summary: 'Watch a replayed model work in the real sandbox; needs no key',
    load: () => import('./commands/demo.ts'),
  },
  sessions: {
    summary: 'List, show, search, fork, export or remove sessions',
    load: () => import('./commands/sessions.ts'),
  },
  plugin: {
    summary: 'Add, update, list, grant, revoke, remove or write plugins',
    load: () => import('./commands/plugin.ts'),
  },
  preset: { summary: 'List presets, or save a session as one', load: () => import('./commands/preset.ts') },
  policy: { summary: 'Show what is allowed, and by which rule', load: () => import('./commands/policy.ts') },
  audit: { summary: 'Show or verify what happened', load: () => import('./commands/audit.ts') },
  inspect: { summary: 'Show what is mounted, and in which cell', load: () => import('./commands/inspect.ts') },
  doctor: { summary: 'Check this machine and say what to fix', load: () => import('./commands/doctor.ts') },
}

function help(): string {
  const lines = Object.entries(commands).map(([name, { summary }]) => `  ${name.padEnd(10)}${summary}`)
  return `Usage: cordon COMMAND [options]\n\n${lines.join('\n')}\n\n"cordon COMMAND --help" shows a command's options.\n`
}

async function dispatch(argv: string[]): Promise<number> {
  const [first = '--help', ...rest] = argv
  if (Object.hasOwn(commands, first)) return (await commands[first]!.load()).main(rest)
  if (['--help', '-h', 'help'].includes(first)) {
    if (rest[0] && Object.hasOwn(commands, rest[0])) return dispatch([rest[0], '--help'])
    process.stdout.write(help())
    return exitCodes.done
  }
  if (first === '--version' || first === '-v') {
    process.stdout.write(`${packageVersion()}\n`)
    return exitCodes.done
  }
  // DSH's spelling: cordon --profile headless "task".
  if (first.startsWith('-') && argv.some((arg) => /^--(profile|dump-config)(=|$)/.test(arg)))
    return dispatch(['run', ...argv])
  const { suggest } = await import('../text/nearest.ts')
  const advice = /\s/.test(first) ? 'To do a task, write: cordon run "task"' : suggest(first, Object.keys(commands))
  throw new UserError(`Unknown command "${oneLine(first, 60)}". ${advice}`)
}

function report(error: unknown): number {
  const isExpected = error instanceof UserError
  const advice = isExpected ? '' : ' (This is a fault in Cordon. CORDON_DEBUG=1 shows where.)'
  process.stderr.write(`cordon: ${oneLine(error instanceof Error ? error.message : String(error), 4000)}${advice}\n`)
  if (process.env.CORDON_DEBUG) console.error(error)
  return isExpected ? error.exitCode : exitCodes.failed
}

// In a server that stays up, V8 would grow the young part of the heap past 100 MB, around 20 MB of live objects.
// The flag comes first because compiled code is cached by flags.
if (['web', 'acp'].includes(process.argv[2]!))
  process.getBuiltinModule('node:v8').setFlagsFromString('--semi-space-growth-factor=1')
enableCompileCache(compileCache(process.env))
// A reader that has left, such as `head`, is no failure.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {})
process.on('uncaughtException', (error) => process.exit(report(error)))

process.exitCode = await dispatch(process.argv.slice(2)).catch(report)
