import { Type } from '@sinclair/typebox'
import { event, method } from './define.ts'
import type { Api, Listeners } from './define.ts'

const Reference = Type.String({ pattern: '^[A-Za-z_][A-Za-z0-9_]{0,127}$' })

/** A plugin finds what it has set itself. For any other name it needs the grant of that secret. */
export const credentials = {
  resolve: method(
    'async',
    'basic',
    [Reference],
    Type.Optional(Type.Object({ value: Type.String(), source: Type.String() })),
  ),
  set: method('async', 'basic', [Reference, Type.String()]),
  unset: method('async', 'basic', [Reference]),
  describe: method(
    'async',
    'basic',
    [Reference],
    Type.Object({ configured: Type.Boolean(), source: Type.Optional(Type.String()), writable: Type.Boolean() }),
  ),
}

export const credentialEvents = {
  /** The listener's own plugin has set or unset this name. */
  'credentials/reference-updated': event('emit', { listen: 'basic' }, [Reference]),
}

declare module '../../kernel/index.ts' {
  interface Context {
    credentials: Api<typeof credentials>
  }
  interface Events extends Listeners<typeof credentialEvents> {}
}
