// Every container of a remote sandbox starts as a shell that waits to be told what to run, since what it printed
// before Cordon was attached would be lost. Nothing of the session is in the pod's or the container's description.
import { readFileSync } from 'node:fs'
import { silenceMs } from '../../../isolates/courier/messages.ts'
import { distPath } from '../../paths.ts'
import type { SandboxSpec } from '../types.ts'

export const waitingShell: string[] = ['bash', '-c', `IFS= read -r -d '' -t ${silenceMs / 1000} s && eval "$s"`]

/** Where a sandbox sees its courier's signals. */
export const signalsTarget = '/run/cordon'

const quote = (word: string): string => `'${word.replaceAll("'", `'\\''`)}'`

export function courierScript(): string {
  return `exec node -e ${quote(readFileSync(distPath('courier', 'main.js'), 'utf8'))}\0`
}

/** The shell stays as process 1: it reaps orphans, and all ends when either the program or the watcher does. */
export function sandboxScript({ nodeArgs, cwd, env, limits }: SandboxSpec): string {
  const variables = Object.entries(env).filter(([name]) => name !== 'PATH')
  const args = nodeArgs.map((arg) => arg.replace(/^\/.*(?=\/lib\/node_modules\/npm\/bin\/npm-cli\.js$)/, '/usr/local'))
  return `
    for name in $(compgen -e); do [ "$name" = PATH ] || unset "$name"; done
    ${variables.map(([name, value]) => `export ${quote(`${name}=${value}`)}`).join('\n')}
    cd ${quote(cwd)} && ulimit -u ${limits.processes} || exit
    (exec 3<> <(:); until [ -e ${signalsTarget}/stop ]; do read -r -t 0.2 -u 3; done; exit 137) >/dev/null 2>&1 &
    "$(command -v node)" ${args.map(quote).join(' ')} <&0 &
    exec 2>/dev/null
    wait -n\0`
}
