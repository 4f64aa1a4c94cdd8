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

/** A config's harmless part, or nothing if all of it is harmless. One that Git cannot read has no such part. */
export function harmlessPart(config: Buffer, gitFolder: string, git: string | undefined): string | undefined {
  const args = ['config', '--file', '-', '--list', '--null', '--no-includes']
  const listed = git && spawnSync(git, args, { input: config, cwd: '/', env: {}, encoding: 'utf8', timeout: 5000 })
  if (!listed || listed.status !== 0) return ''
  const settings = [...listed.stdout.matchAll(/([^\0\n]+)(?:\n([^\0]*))?\0/g)]
  const kept = settings.filter(([, key, value = 'true']) => isHarmless(key!, value, gitFolder))
  return kept.length === settings.length
    ? undefined
    : kept.map(([, key, value = 'true']) => format(key!, value)).join('')
}

function format(key: string, value: string): string {
  const [, section, subsection, name] = /^([^.]+)(?:\.(.*))?\.([^.]+)$/s.exec(key)!
  const quote = (text: string): string => `"${text.replace(/["\\]/g, '\\$&')}"`
  return `[${section}${subsection === undefined ? '' : ` ${quote(subsection)}`}]\n\t${name} = ${quote(value)}\n`
}
