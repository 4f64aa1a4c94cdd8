// The flags of the commands that start a harness.
import { parseArgs, type ParseArgsOptionsConfig } from 'node:util'
import { UserError } from '../errors.ts'
import type { HarnessOptions } from '../harness.ts'
import { oneLine } from '../terminal-text.ts'
import { suggest } from '../text/nearest.ts'

export const harnessFlags = {
  workspace: { type: 'string' },
  preset: { type: 'string' },
  profile: { type: 'string' },
  patch: { type: 'string', multiple: true },
  sandbox: { type: 'string' },
  image: { type: 'string' },
  policy: { type: 'string' },
  'allow-host': { type: 'string', multiple: true },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const

export const harnessHelp = `  --workspace DIR           The project to work in (default: the current folder)
  --preset NAME             The agent's tools and prompt (default: standard)
  --profile NAME            The bundles to mount (default: headless)
  --patch FILE              Change the plugin tree; may be repeated
  --sandbox NAME            docker, bwrap, landlock or none (default: the first of the three that works)
                            kubernetes or docker-remote, with --image, work on a copy on another machine
  --image NAME              The Docker image of the session's sandbox
  --policy NAME|FILE        default, read-only, strict, ci, or your own
  --allow-host HOST[:PORT]  Let commands reach a host; may be repeated`

export type Flags<Options extends ParseArgsOptionsConfig> = ReturnType<typeof parseArgs<{ options: Options }>>['values']

export function parseFlags<Options extends ParseArgsOptionsConfig>(
  command: string,
  args: string[],
  options: Options,
): { flags: Flags<Options>; operands: string[] } {
  const { tokens } = parseArgs({ args, options, strict: false, tokens: true })
  const unknown = tokens.find((token) => token.kind === 'option' && !Object.hasOwn(options, token.name))
  if (unknown?.kind === 'option') {
    if (/^[^=]*\s/.test(args[unknown.index]!)) {
      throw new UserError(`Text that starts with "-" is taken for a flag. Write -- before it: cordon ${command} -- "…"`)
    }
    const advice = suggest(
      unknown.rawName,
      Object.keys(options).map((name) => `--${name}`),
    )
    throw new UserError(oneLine(`Unknown flag ${unknown.rawName}. ${advice} See "cordon ${command} --help".`))
  }
  try {
    const { values, positionals } = parseArgs({ args, options, allowPositionals: true })
    return { flags: values as Flags<Options>, operands: positionals }
  } catch (error) {
    const problem = (error as Error).message.replace(/\.?(\n[^]*)?$/, '')
    throw new UserError(oneLine(`${problem}. See "cordon ${command} --help".`))
  }
}

export function positive(flag: string, text: string | undefined, { whole }: { whole: boolean }): number | undefined {
  if (text === undefined) return undefined
  const value = Number(text)
  if (value > 0 && (whole ? Number.isSafeInteger(value) : Number.isFinite(value))) return value
  throw new UserError(`${flag} takes a ${whole ? 'whole ' : ''}number above 0, not "${oneLine(text, 40)}".`)
}

export function harnessOptions(flags: Flags<typeof harnessFlags>): HarnessOptions {
  const { workspace = '.', profile = 'headless', preset, patch: patches, sandbox, image, policy } = flags
  const notify = (line: string): void => void process.stderr.write(`${line}\n`)
  return {
    workspace,
    profile,
    preset,
    patches,
    sandbox,
    image,
    policy,
    allowHosts: flags['allow-host'],
    env: process.env,
    notify,
  }
}
