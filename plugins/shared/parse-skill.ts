// A skill or a command is Markdown, after optional YAML between two lines of dashes.
import { startOf } from '../../sdk/cut-text.ts'
import type { Skill } from '../../sdk/index.ts'

export type SkillKind = 'skills' | 'commands'
export type ParsedSkill = Pick<Skill, 'name' | 'description' | 'whenToUse' | 'invocation' | 'content'>

const maxFrontMatter = 16 * 1024
const maxDescription = 1024

/** Throws an error that completes "Ignoring FILE: ". */
export async function parseSkill(kind: SkillKind, path: string, source: string): Promise<ParsedSkill> {
  const text = source.trimStart()
  const [block = '', header] = /^---[ \t]*\n([^]*?)^---[ \t]*$/my.exec(text) ?? []
  if (!block && /^---[ \t]*\n/.test(text)) throw new Error('its front matter has no end. Close it with a line of ---')
  const fields = header?.trim() ? await fieldsOf(header.replaceAll('\u00a0', ' ')) : {}
  const content = text.slice(block.length).trim()
  const words = (key: string): string =>
    (typeof fields[key] === 'string' ? fields[key] : '').replace(/\s+/g, ' ').trim()
  const flag = (key: string, otherwise: boolean): boolean => {
    if (fields[key] === undefined) return otherwise
    if (/^(true|yes|on|false|no|off)$/i.test(words(key))) return /^(true|yes|on)$/i.test(words(key))
    throw new Error(`"${key}" must be true or false`)
  }

  const [folder, file] = path.split('/').slice(-2) as [string, string]
  const title = kind === 'skills' ? words('name') || folder : file.replace(/\.md$/, '')
  const name = title
    .toLowerCase()
    .match(/[a-z0-9]+/g)
    ?.join('-')
  if (!name || name.length > 64) throw new Error('its name must have 1 to 64 letters, digits and hyphens')
  const description = words('description') || (kind === 'commands' ? content.split('\n', 1)[0]!.trim() : '')
  if (!description)
    throw new Error('it has no description. Start it with the lines ---, "description: When to use it" and ---')
  return {
    name,
    description: startOf(description, maxDescription),
    whenToUse: startOf(words('whenToUse') || words('when_to_use'), maxDescription) || undefined,
    invocation: {
      modelInvocable: kind === 'skills' && !flag('disable-model-invocation', false),
      userInvocable: flag('user-invocable', true),
    },
    content,
  }
}

async function fieldsOf(header: string): Promise<Record<string, unknown>> {
  if (header.length > maxFrontMatter) throw new Error('its front matter is over 16 KiB. Move the details below it')
  // Unlike the supervisor's YAML library, this one runs in an isolate.
  const { FAILSAFE_SCHEMA, load } = await import('js-yaml')
  // People write these as prose, with ": " and "#" in it, and other agents accept that.
  const quoted = header.replace(/^(description|argument-hint):[ \t]+([^\s"'|>].*)$/gm, '$1: >-\n $2')
  let fields: unknown
  try {
    // Every value stays text, so that a name such as 007 keeps its spelling.
    fields = load(quoted, { schema: FAILSAFE_SCHEMA })
  } catch (cause) {
    throw new Error(`its front matter is not valid YAML (${(cause as Error).message.split(/ \(\d|\n/)[0]})`, { cause })
  }
  if (typeof fields === 'object' && !Array.isArray(fields)) return { ...fields }
  throw new Error('its front matter must be lines of "key: value"')
}
