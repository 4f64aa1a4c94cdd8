// What a plugin's source suggests that it will need. This only decides what the user is asked: every call is checked.
import { catalogue } from '../../isolates/wire/catalogue.ts'
import type { Permission } from '../../sdk/contracts/permissions.ts'

/**
 * The permissions of a service's methods. `named` are of those that the code calls on the service by its name, and
 * `called` of those that it calls on anything, which may be the service under another name.
 */
export function permissionsMentioned(service: string, code: string): Record<'named' | 'called' | 'all', Permission[]> {
  const methods = Object.entries(catalogue.services[service] ?? {})
  const where = (isMentioned: (method: string) => boolean): Permission[] => [
    ...new Set(methods.flatMap(([method, { permission }]) => (isMentioned(method) ? [permission] : []))),
  ]
  return {
    named: where((method) => new RegExp(`${service}['")!?]*\\s*\\.${method}\\b`, 'i').test(code)),
    called: where((method) => code.includes(`.${method}(`)),
    all: where(() => true),
  }
}

/** The permissions to listen to the events whose quoted names follow the pattern `lead`. */
export function listeningMentioned(code: string, lead = ''): Permission[] {
  return Object.entries(catalogue.events).flatMap(([name, { on }]) =>
    isQuoted(name, code, lead) ? [on.permission] : [],
  )
}

/** The services whose quoted names follow the pattern `lead`. */
export function servicesMentioned(code: string, lead = ''): string[] {
  return Object.keys(catalogue.services).filter((name) => isQuoted(name, code, lead))
}

function isQuoted(name: string, code: string, lead: string): boolean {
  return new RegExp(`${lead}(['"\`])${name}\\1`).test(code)
}
