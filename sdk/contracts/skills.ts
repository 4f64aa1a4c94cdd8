import { Type, type Static } from '@sinclair/typebox'
import { Callback, event, Json, JsonObject, method, Name, Signal } from './define.ts'
import type { Api, Awaitable, Listeners, Off } from './define.ts'

/** Where the files that a skill mentions are. */
const ResourceBase = Type.Union([
  Type.Object({ kind: Type.Literal('directory'), path: Type.String() }),
  Type.Object({ kind: Type.Literal('url'), url: Type.String() }),
  Type.Object({ kind: Type.Literal('opaque'), description: Type.String() }),
])

const Invocation = Type.Object({ modelInvocable: Type.Boolean(), userInvocable: Type.Boolean() })

export const SkillSummary = Type.Object({
  name: Type.String({ pattern: '^[a-z0-9]+(-[a-z0-9]+)*$', maxLength: 64 }),
  description: Type.String({ maxLength: 10_000 }),
  whenToUse: Type.Optional(Type.String({ maxLength: 10_000 })),
  invocation: Invocation,
  source: Name,
  provider: Name,
  resourceBase: Type.Optional(ResourceBase),
  path: Type.Optional(Type.String()),
  metadata: Type.Optional(JsonObject),
})
export type SkillSummary = Static<typeof SkillSummary>

export const Skill = Type.Object({ ...SkillSummary.properties, content: Type.String({ maxLength: 1024 * 1024 }) })
export type Skill = Static<typeof Skill>

export const SkillRegistration = Type.Object({
  ...Skill.properties,
  invocation: Type.Optional(Invocation),
  source: Type.Optional(Name),
  provider: Type.Optional(Name),
})
export type SkillRegistration = Static<typeof SkillRegistration>

/** Of two with one name, the lower rank wins. `locator` comes back to the provider's `get`. */
export const SkillCandidate = Type.Object({
  ...SkillSummary.properties,
  rank: Type.Number(),
  locator: Type.Optional(Json),
})
export type SkillCandidate = Static<typeof SkillCandidate>

export const SkillLookup = Type.Object({ cwd: Type.Optional(Type.String()), signal: Type.Optional(Signal) })
export type SkillLookup = Static<typeof SkillLookup>

/** A provider as its author writes it. */
export interface SkillProvider {
  name: string
  list(options: SkillLookup): Awaitable<readonly SkillCandidate[] | { candidates: readonly SkillCandidate[] }>
  get(candidate: SkillCandidate, options: SkillLookup): Awaitable<Skill | undefined>
}

/** A provider as the supervisor holds it. Its candidates stay in its cell, so a locator may be any value. */
export const HostedSkillProvider = Type.Object({
  name: Name,
  list: Callback([SkillLookup], Type.Array(SkillCandidate, { maxItems: 10_000 })),
  get: Callback([Name, SkillLookup], Type.Optional(Skill)),
})
export type HostedSkillProvider = Static<typeof HostedSkillProvider>

export const skills = {
  register: method('register', 'prompt:add', [SkillRegistration]),
  registerProvider: method('register', 'prompt:add', [HostedSkillProvider]),
  /** Says that a provider's list has changed. */
  invalidate: method('notify', 'prompt:add', []),
  list: method('async', 'conversation:read', [Type.Optional(SkillLookup)], Type.Array(SkillSummary)),
  get: method('async', 'conversation:read', [Type.String(), Type.Optional(SkillLookup)], Type.Optional(Skill)),
}

export const skillEvents = {
  'skills/change': event('emit', { listen: 'basic' }, []),
}

export interface Skills extends Omit<Api<typeof skills>, 'registerProvider'> {
  /** `signal` aborts when the registration is undone. */
  registerProvider(create: (control: { signal: AbortSignal; invalidate(): void }) => SkillProvider): Off
}

declare module '../../kernel/index.ts' {
  interface Context {
    skills: Skills
  }
  interface Events extends Listeners<typeof skillEvents> {}
}
