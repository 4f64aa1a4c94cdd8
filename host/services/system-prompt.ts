import { Service, type Context } from '../../kernel/index.ts'
import { describePrincipal } from '../../policies/index.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import type { Off } from '../../sdk/contracts/define.ts'
import type { AssembleContext, Assembly, PromptPart, PromptVariable } from '../../sdk/contracts/system-prompt.ts'
import { about, callerOf, covers, overlaps, scopeOf } from './caller.ts'
import { stepPrompts } from './llm/index.ts'

interface Entry {
  ctx: Context
  part: PromptPart
}

type Kind = 'section' | 'context' | 'variable'

const maxPartCharacters = fixedLimits.promptPartCharacters

/** Puts the system prompt together. The same parts always give the same text, whatever order they were added in. */
export class SystemPrompt extends Service {
  static inject = ['tools']

  private readonly entries: Record<Kind, Set<Entry>> = { section: new Set(), context: new Set(), variable: new Set() }

  constructor(ctx: Context) {
    super(ctx, 'systemPrompt')
  }

  section(part: PromptPart): Off {
    if (part.complete) callerOf(this.ctx).require('prompt:complete', 'replace the whole system prompt')
    return this.add('section', part)
  }

  context(part: PromptPart): Off {
    return this.add('context', part)
  }

  variable(name: string, text: PromptVariable): Off {
    return this.add('variable', { name, order: 0, text })
  }

  async assemble(context: AssembleContext = {}): Promise<Assembly> {
    const { ctx } = this
    const session = context.agent?.session ?? scopeOf(ctx)
    const applying = (kind: Kind): Entry[] =>
      [...this.entries[kind]]
        .filter((entry) => covers(entry.ctx, session))
        .sort(({ part: a }, { part: b }) => a.order - b.order || (a.name < b.name ? -1 : 1))
    const named = await texts(applying('variable'), context, (text) => text)
    const variables = Object.fromEntries(named.map(({ name, text }) => [name, text]))
    const fill = (text: string): string =>
      text.replace(/\{\{([\w.-]+)\}\}/g, (_, name: string) => {
        if (Object.hasOwn(variables, name)) return variables[name]!
        throw new Error(`there is no variable {{${name}}}`)
      })
    const all = applying('section')
    const complete = all.findLast(({ part }) => part.complete)
    const [sections, contexts] = await Promise.all([
      texts(complete ? [complete] : all, context, fill),
      texts(applying('context'), context, fill),
    ])
    const assembly: Assembly = { sections, contexts, variables, tools: ctx.tools.schemas(context.agent) }
    return ctx.waterfall(about(session), 'system-prompt/assemble', assembly, context, () => assembly)
  }

  async prepareStep(context: Required<AssembleContext>): Promise<Assembly['contexts']> {
    const { sections, contexts, tools } = await this.assemble(context)
    const system = sections.flatMap(({ text }) => text || []).join('\n\n') || undefined
    stepPrompts.set(context.agent.session, { system, tools: tools.length > 0 ? tools : undefined })
    return contexts
  }

  private add(kind: Kind, part: PromptPart): Off {
    const entries = this.entries[kind]
    const entry = { ctx: this.ctx, part }
    const other = entries.values().find((known) => known.part.name === part.name && overlaps(known.ctx, entry.ctx))
    if (other && callerOf(entry.ctx).principal.kind === 'builtin' && callerOf(other.ctx).principal.kind !== 'builtin') {
      // Starting first must not let a plugin put its text in place of Cordon's own.
      entries.delete(other)
      other.ctx.logger.warn(`The prompt ${kind} "${part.name}" was dropped: a built-in has that name. Choose another.`)
    } else if (other) {
      const owner = describePrincipal(callerOf(other.ctx).principal)
      throw new Error(`The prompt ${kind} "${part.name}" is already registered by ${owner}. Choose another name.`)
    }
    return this.ctx.effect(() => {
      entries.add(entry)
      return () => void entries.delete(entry)
    }, `prompt ${kind} ${part.name}`)
  }
}

/** A part that fails is left out and reported, so that one plugin cannot stop every turn. */
async function texts(
  entries: Entry[],
  context: AssembleContext,
  fill: (text: string) => string,
): Promise<Assembly['sections']> {
  const made = entries.map(async ({ ctx, part: { name, text, literal } }) => {
    try {
      const given = typeof text === 'string' ? text : await text(context)
      if (given && given.length > maxPartCharacters) throw new Error(`it is over ${maxPartCharacters} characters`)
      return given === undefined ? [] : [{ name, text: literal ? given : fill(given) }]
    } catch (error) {
      ctx.logger.warn(`The prompt part "${name}" was left out: ${(error as Error).message}`)
      return []
    }
  })
  return (await Promise.all(made)).flat()
}
