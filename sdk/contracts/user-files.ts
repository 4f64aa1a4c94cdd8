import { Type, type Static } from '@sinclair/typebox'
import { method, OneOf, type Api } from './define.ts'

/** `problem` says why the file has no `text`. */
export const UserFile = Type.Object({
  path: Type.String(),
  text: Type.Optional(Type.String()),
  problem: Type.Optional(Type.String()),
})
export type UserFile = Static<typeof UserFile>

export const UserFileKind = OneOf('instructions', 'skills', 'commands')
export type UserFileKind = Static<typeof UserFileKind>

/** What the user has written for the agent. */
export const userFiles = {
  /** The files that apply to every project, which no sandbox can see. The first of two with one name wins. */
  personal: method('async', 'conversation:read', [UserFileKind], Type.Array(UserFile)),
  /** Which of these relative paths the workspace may hold. Unlike `fs`, it does not wait for the sandbox. */
  inWorkspace: method(
    'async',
    'workspace:read',
    [Type.Array(Type.String({ maxLength: 4096 }), { maxItems: 200 })],
    Type.Object({ workspace: Type.String(), present: Type.Array(Type.String()) }),
  ),
}

declare module '../../kernel/index.ts' {
  interface Context {
    userFiles: Api<typeof userFiles>
  }
}
