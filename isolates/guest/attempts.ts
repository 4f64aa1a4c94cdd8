// A sandbox refuses in the kernel, where the supervisor cannot hear it. So a third party's worker says what it found
// missing or read-only, and which programs it started. A plugin can get round this: it informs, and confines nothing.
import { fixedLimits } from '../../sdk/limits.ts'
import type { Attempt } from '../wire/control.ts'

type Members = Record<string, unknown>
type Call = (...args: unknown[]) => unknown

const fileFunctions = [
  ...['open', 'opendir', 'readFile', 'readdir', 'stat', 'lstat', 'access', 'writeFile', 'appendFile', 'copyFile'],
  ...['mkdir', 'rename', 'rm', 'rmdir', 'unlink', 'symlink', 'link', 'chmod', 'truncate'],
]

export function reportAttempts(send: (attempt: Attempt) => void): void {
  const sent = new Set<string>()
  function report(kind: Attempt['kind'], whole: string): void {
    if (whole.length > fixedLimits.attemptCharacters || sent.size >= fixedLimits.attemptsReported) return
    if (!sent.has(whole)) send({ kind, text: whole })
    sent.add(whole)
  }
  function failed(error: unknown): void {
    const { code, message, path } = Object(error) as NodeJS.ErrnoException
    if ((code === 'ENOENT' || code === 'EROFS') && !isOwn(String(path))) report('file', message)
  }
  function rethrow(error: unknown): never {
    failed(error)
    throw error
  }

  const fs = process.getBuiltinModule('node:fs')
  for (const name of fileFunctions) {
    around(fs, `${name}Sync`, (call, args) => {
      try {
        return call(...args)
      } catch (error) {
        rethrow(error)
      }
    })
    around(fs.promises, name, (call, args) => (call(...args) as Promise<unknown>).catch(rethrow))
    around(fs, name, (call, args) => {
      const done = args.at(-1)
      if (typeof done !== 'function') return call(...args)
      return call(...args.slice(0, -1), (...outcome: unknown[]) => (failed(outcome[0]), done(...outcome)))
    })
  }

  // A program's arguments may hold secrets, so only its name is told.
  const programs = process.getBuiltinModule('node:child_process')
  const starting = (owner: object, name: string, programOf: (first: unknown) => unknown): void =>
    around(owner, name, (call, args) => (report('program', String(programOf(args[0])).split(' ')[0]!), call(...args)))
  starting(programs.ChildProcess.prototype, 'spawn', (options) => Object(options).file)
  starting(programs, 'execSync', () => '/bin/sh')
  for (const name of ['spawnSync', 'execFileSync']) starting(programs, name, (file) => file)
  process.getBuiltinModule('node:module').syncBuiltinESMExports()
}

/** Missing files are everyday in a plugin's home, and must not use up the reports. */
function isOwn(path: string): boolean {
  return !path.startsWith('/') || path.startsWith(`${process.env.HOME}/`)
}

/** A proxy keeps the function's own properties, which `promisify` reads. */
function around(owner: object, name: string, wrapper: (call: Call, args: unknown[]) => unknown): void {
  const members = owner as Members
  members[name] = new Proxy(members[name] as Call, {
    apply: (original, self, args) => wrapper((...given) => Reflect.apply(original, self, given), args),
  })
}
