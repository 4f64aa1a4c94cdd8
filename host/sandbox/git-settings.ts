// Git has too many settings that run a program to list them, so the harmless ones are listed instead.
import { spawnSync } from 'node:child_process'
import { join, resolve } from 'node:path'
import { realPath } from './files.ts'
import { pointer } from './git.ts'

/** What `git init`, `clone`, `remote add` and `submodule add` write. */
const harmlessKeys = [
  /^core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|precomposeunicode)$/,
  /^core\.(autocrlf|eol|sparsecheckout|sparsecheckoutcone)$/,
  /^extensions\.(objectformat|refstorage|worktreeconfig|relativeworktrees)$/,
  /^(user\.(name|email)|init\.defaultbranch)$/,
  /^remote\..+\.(url|fetch|mirror|tagopt|promisor|partialclonefilter)$/,
  /^branch\..+\.(remote|merge|rebase)$/,
  /^submodule\.(.+\.url|(.+\.)?active)$/,
]

/** `::` names a remote helper, which is a program. */
const suspectText = /\p{Cc}|::/u

function isHarmless(key: string, value: string, gitFolder: string): boolean {
  if (suspectText.test(key) || suspectText.test(value)) return false
  // Git writes files wherever this leads, so the work tree has to agree, as a submodule's does.
  if (key === 'core.worktree') return pointer(join(realPath(resolve(gitFolder, value)), '.git')) === gitFolder
  return harmlessKeys.some((pattern) => pattern.test(key))
}

/** Each as Git lists it: the key, a line feed and the value. Nothing if Git cannot read the text. */
function settingsIn(config: Buffer | undefined, git: string | undefined): string[] | undefined {
  if (!config || !git) return undefined
  if (config.length === 0) return []
  const args = ['config', '--file', '-', '--list', '--null', '--no-includes']
  const { status, stdout } = spawnSync(git, args, { input: config, cwd: '/', env: {}, encoding: 'utf8', timeout: 5000 })
  return status === 0 ? stdout.split('\0').slice(0, -1) : undefined
}

/** The part of a config that is harmless or was there before. Nothing if that is all of it. */
export function trustedPart(
  { now, before }: { now?: Buffer; before?: Buffer },
  gitFolder: string,
  git: string | undefined,
): string | undefined {
  const settings = settingsIn(now, git)
  if (!settings) return ''
  const known = new Set(settingsIn(before, git))
  const kept = settings.flatMap((setting) => {
    const [, key = '', value = 'true'] = /^([^\n]*)(?:\n(.*))?$/s.exec(setting)!
    return known.has(setting) || isHarmless(key, value, gitFolder) ? format(key, value) : []
  })
  return kept.length === settings.length ? undefined : kept.join('')
}

function format(key: string, value: string): string {
  const [, section, subsection, name] = /^([^.]+)(?:\.(.*))?\.([^.]+)$/s.exec(key)!
  const quote = (text: string): string => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`
  return `[${section}${subsection === undefined ? '' : ` ${quote(subsection)}`}]\n\t${name} = ${quote(value)}\n`
}
