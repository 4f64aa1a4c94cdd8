import type { Authority } from '../authority.ts'
import type { Core } from '../core.ts'

/** Plugins read their keys from `process.env`, so each finds there the secrets that it was granted by name. */
export function secretVariables(
  { credentials, audit }: Core,
  { grants, principal }: Authority,
): Record<string, string> {
  const found = grants.secrets.flatMap(({ name }) => {
    const secret = name.includes('*') ? undefined : credentials.resolve(name)
    if (secret) audit.record({ type: 'secret', principal, name, source: secret.source })
    return secret ? [[name, secret.value]] : []
  })
  return Object.fromEntries(found)
}
