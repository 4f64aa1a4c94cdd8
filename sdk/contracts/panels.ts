// A plugin's own page in the web app. It runs in a frame with an origin of its own, and can talk only to its plugin.
import { Type, type Static } from '@sinclair/typebox'
import { Callback, Json, method, Name, type Api } from './define.ts'

export const Panel = Type.Object({
  title: Type.String({ minLength: 1, maxLength: 40 }),
  /** The whole page. It can load nothing, so scripts and styles are inline. */
  html: Type.String({ maxLength: 2 * 1024 * 1024 }),
  /** Answers the page's `await cordon.call(message)`. Both values are JSON. */
  onMessage: Type.Optional(Callback([Json, Type.Object({ sessionId: Name })], Type.Optional(Json))),
})
export type Panel = Static<typeof Panel>

export const panels = {
  register: method('register', 'panels:own', [Panel]),
}

declare module '../../kernel/index.ts' {
  interface Context {
    panels: Api<typeof panels>
  }
}
