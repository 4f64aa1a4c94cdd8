import { Type } from '@sinclair/typebox'
import { method } from './define.ts'
import type { Api } from './define.ts'

const Reference = Type.String({ pattern: '^[A-Za-z_][A-Za-z0-9_]{0,127}$' })

/** Every method also needs the grant of the secret that it names. */
export const credentials = {
  resolve: method(
    'async',
    'basic',
    [Reference],
    Type.Optional(Type.Object({ value: Type.String(), source: Type.String() })),
  ),
  describe: method(
    'async',
    'basic',
    [Reference],
    Type.Object({ configured: Type.Boolean(), source: Type.Optional(Type.String()), writable: Type.Boolean() }),
  ),
}

declare module '../../kernel/index.ts' {
  interface Context {
    credentials: Api<typeof credentials>
  }
}
