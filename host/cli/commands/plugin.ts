import { constants } from 'node:os'
import { createInterface } from 'node:readline/promises'
import { exitCodes, UserError } from '../../errors.ts'
import { describeGrant, Installer, renderSheet } from '../../install/index.ts'
import type { InstalledPlugin, Proposal, ProposeOptions, Sheet } from '../../install/index.ts'
import { cordonHome } from '../../paths.ts'
import { oneOf } from '../../policy/question.ts'
import { oneLine, plain } from '../../terminal-text.ts'
import { parseFlags, type Flags } from '../flags.ts'

const help = `Usage: cordon plugin <command> [options]

  add SOURCE...          Install a folder, an npm name, a Git URL (URL#REF&path:FOLDER) or a tarball
  add session:ID/NAME    Keep a plugin that a session's model wrote
  add                    Restore what the lockfile records
  update [NAME...]       Fetch again, and show what widened
  list                   What is installed, and what each may do
  grant NAME GRANT...    Give more
  revoke NAME [GRANT...] Take these away, or all; a running Cordon follows at once
  remove NAME...         Uninstall; --purge also deletes its data, settings and own sessions
  new FOLDER             Start a plugin of your own, with a test

For add and update:
  -y, --yes              Accept the permission sheet. Grants under "Not given" stay so
  --grant GRANT          Give this too; may be repeated
  --dry-run              Show the sheet and install nothing
  --allow-scripts        Run the install scripts, and a build that is needed, in a sandbox
  --build                Run its build even if it seems to need none; implies --allow-scripts
  --force                Install it even if it does not start in the dry run
  --sandbox BACKEND      As for cordon run
  --json                 Print one JSON value (every command)

A GRANT is a permission (such as shell or workspace:read), host:NAME[:PORT], read:PATH, write:PATH,
secret:NAME[@HOST], service:NAME, tool:NAME or row:ID.
`

const options = {
  yes: { type: 'boolean', short: 'y' },
  grant: { type: 'string', multiple: true },
  'dry-run': { type: 'boolean' },
  'allow-scripts': { type: 'boolean' },
  build: { type: 'boolean' },
  force: { type: 'boolean' },
  purge: { type: 'boolean' },
  sandbox: { type: 'string' },
  // DSH installs into a profile. Here every profile has every installed plugin.
  profile: { type: 'string' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const

interface Command {
  installer: Installer
  flags: Flags<typeof options>
  signal: AbortSignal
  /** For people; nothing under --json. */
  say(text: string): void
}

const commands = { add, update, list, grant, revoke, remove, new: scaffold }

export async function main(argv: string[]): Promise<number> {
  const { flags, operands } = parseFlags('plugin', argv, options)
  const [word, ...rest] = operands
  if (flags.help || word === undefined) {
    process.stdout.write(help)
    return exitCodes.done
  }
  const name = oneOf('plugin command', word, Object.keys(commands) as (keyof typeof commands)[])
  const interruption = new AbortController()
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.once(signal, () =>
      interruption.abort(new UserError(`Interrupted by ${signal}.`, 128 + constants.signals[signal])),
    )
  }
  const { signal } = interruption
  const installer = new Installer({
    ...{ home: cordonHome(process.env), env: process.env, cwd: process.cwd(), sandbox: flags.sandbox, signal },
    notify: (line) => void process.stderr.write(`${oneLine(line)}\n`),
  })
  const say = (text: string): void => void (flags.json || process.stdout.write(`${plain(text).trimEnd()}\n`))
  const result = await commands[name](rest, { installer, flags, signal, say })
  if (flags.json) process.stdout.write(`${plain(JSON.stringify(result))}\n`)
  return exitCodes.done
}

function need(usage: string, isMet: boolean): void {
  if (!isMet) throw new UserError(`Write: cordon plugin ${usage}`)
}

const isInteractive = (): boolean => Boolean(process.stdin.isTTY && process.stderr.isTTY)

async function confirm(question: string, signal: AbortSignal): Promise<boolean> {
  const lines = createInterface({ input: process.stdin, terminal: false, signal })
  process.stderr.write(`${oneLine(question, 1500)} [y/N] `)
  try {
    for await (const line of lines) return /^y(es)?$/i.test(line.trim())
    signal.throwIfAborted()
    return false
  } finally {
    lines.close()
  }
}

type Outcome = Sheet & { installed: boolean }

/** One that fails does not keep the others from being installed. */
async function installEach(
  items: string[],
  propose: (item: string, options: ProposeOptions) => Promise<Proposal>,
  command: Command,
): Promise<Outcome[]> {
  const { installer, flags, signal } = command
  const named = installer.parseGrants(flags.grant ?? [])
  if (named.length > 0 && items.length > 1) throw new UserError('--grant is for one plugin at a time. Name just one.')
  const asks = !flags.yes && !flags['dry-run'] && isInteractive()
  const allowScripts = async (what: string): Promise<boolean> =>
    Boolean(flags['allow-scripts'] || flags.build) ||
    (asks && confirm(`It wants to ${what}. Allow that, in a sandbox with no network?`, signal))
  const outcomes: Outcome[] = []
  const errors: UserError[] = []
  for (const item of items) {
    try {
      const proposal = await propose(item, { allowScripts, build: flags.build, force: flags.force })
      outcomes.push(await answer(proposal, [...named], command).finally(proposal.discard))
    } catch (error) {
      signal.throwIfAborted()
      if (!(error instanceof UserError)) throw error
      errors.push(error)
    }
  }
  if (errors[0]) throw new UserError(errors.map(({ message }) => message).join(' Also: '), errors[0].exitCode)
  return outcomes
}

async function answer(proposal: Proposal, named: string[], { flags, signal, say }: Command): Promise<Outcome> {
  const { name } = proposal.entry
  const isSettled = proposal.isInstalled && named.length === 0
  if (!isSettled || flags['dry-run']) say(renderSheet(proposal.sheet(named)))
  if (flags['dry-run']) return { ...proposal.sheet(named), installed: false }
  if (!isSettled && !flags.yes) {
    if (!isInteractive() || flags.json)
      throw new UserError(`Nothing has changed. To accept ${name} as its sheet shows it, add --yes.`)
    if (!(await confirm(`Install ${name}?`, signal))) throw new UserError('Nothing has changed.', exitCodes.failed)
    const asked = new Set<string>()
    // One answer can change what else must be named, so the sheet is read again each time.
    const next = (): Sheet['notGiven'][number] | undefined =>
      proposal.sheet(named).notGiven.find(({ grant }) => !asked.has(grant))
    for (let request = next(); request; request = next()) {
      asked.add(request.grant)
      const note = request.note ? ` (${request.note})` : ''
      if (await confirm(`May it also ${describeGrant(request.grant)}${note}?`, signal)) named.push(request.grant)
    }
  }
  const sheet = proposal.sheet(named)
  await proposal.accept(named)
  say(isSettled ? `${name} is installed and up to date.` : `Installed ${name}.`)
  return { ...sheet, installed: true }
}

function add(sources: string[], command: Command): Promise<Outcome[]> {
  const { installer, say } = command
  if (sources.length > 0) return installEach(sources, (source, options) => installer.propose(source, options), command)
  const all = installer.list()
  const faulty = all.filter(({ fault }) => fault).map(({ name }) => name)
  if (faulty.length === 0) say(all.length > 0 ? 'Every plugin is as the lockfile records it.' : noPlugins)
  return installEach(faulty, (name, options) => installer.proposeRestore(name, options), command)
}

function update(names: string[], command: Command): Promise<Outcome[]> {
  const { installer, say } = command
  const chosen = names.length > 0 ? names : installer.list().map(({ name }) => name)
  if (chosen.length === 0) say(noPlugins)
  return installEach(chosen, (name, options) => installer.proposeUpdate(name, options), command)
}

const noPlugins = 'No plugin is installed. Install one with: cordon plugin add SOURCE'

function list(operands: string[], { installer, say }: Command): InstalledPlugin[] {
  need('list', operands.length === 0)
  const plugins = installer.list()
  if (plugins.length === 0) say(noPlugins)
  for (const { name, version = '', cells, resolved, grants, notGiven, fault } of plugins) {
    say(oneLine(`${name} ${version} (${cells.join(', ') || 'no cell'}) from ${resolved}`))
    const details = [
      `Holds: ${grants.join(', ') || 'only what every plugin holds'}`,
      notGiven.length > 0 && `Not given: ${notGiven.join(', ')}`,
      fault,
    ]
    for (const line of details) if (line) say(`  ${oneLine(line, 10_000)}`)
  }
  return plugins
}

async function grant([name, ...given]: string[], { installer, flags, say }: Command): Promise<object> {
  const typed = [...given, ...(flags.grant ?? [])]
  need('grant NAME GRANT...', name !== undefined && typed.length > 0)
  const { held, withheld } = await installer.grant(name!, typed)
  for (const each of installer.parseGrants(typed)) say(`${name} may now ${describeGrant(each)}.`)
  for (const [each, why] of withheld) say(`It has lost ${each}: ${why}. Grant that again if you mean it.`)
  if ([...held.values()].includes(true)) say('It can both read your data and send it over the network.')
  return { name, grants: [...held.keys()] }
}

async function revoke([name, ...given]: string[], { installer, flags, say }: Command): Promise<object> {
  need('revoke NAME [GRANT...]', name !== undefined)
  const revoked = await installer.revoke(name!, [...given, ...(flags.grant ?? [])])
  for (const each of revoked) say(`${name} may no longer ${describeGrant(each)}.`)
  if (revoked.length === 0) say(`${name} holds nothing that could be revoked.`)
  return { name, revoked }
}

async function remove(names: string[], { installer, flags, say }: Command): Promise<object> {
  need('remove NAME...', names.length > 0)
  for (const name of names) {
    await installer.remove(name, { purge: flags.purge })
    say(`Removed ${name}${flags.purge ? ' and its data' : ''}.`)
  }
  return { removed: names }
}

async function scaffold(operands: string[], { say }: Command): Promise<object> {
  need('new FOLDER', operands.length === 1)
  const { scaffoldPlugin } = await import('../../install/scaffold.ts')
  const made = scaffoldPlugin(operands[0]!)
  say(`Made ${made.name} in ${made.folder}. There, run:\n  npm install && npm test\n  cordon plugin add .`)
  return made
}
