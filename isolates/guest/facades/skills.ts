import type { Context } from '../../../kernel/index.ts'
import type { Api, Off } from '../../../sdk/contracts/define.ts'
import type { SkillCandidate, SkillLookup, Skills, skills } from '../../../sdk/contracts/skills.ts'
import { owned } from '../objects.ts'

export const skillsFacade = {
  registerProvider(
    this: { ctx: Context },
    remote: Api<typeof skills>,
    create: Parameters<Skills['registerProvider']>[0],
  ): Off {
    const ended = new AbortController()
    const provider = create({
      signal: ended.signal,
      invalidate: () => void (ended.signal.aborted || remote.invalidate()),
    })
    const candidates = async (options: SkillLookup): Promise<readonly SkillCandidate[]> => {
      const listed = await provider.list(options)
      return 'candidates' in listed ? listed.candidates : listed
    }
    const off = remote.registerProvider({
      name: provider.name,
      list: async (options) => (await candidates(options)).map(({ locator: _, ...candidate }) => candidate),
      async get(name, options) {
        const [best] = (await candidates(options)).filter((one) => one.name === name).sort((a, b) => a.rank - b.rank)
        return best && provider.get(best, options)
      },
    })
    const end = (): void => {
      ended.abort()
      off()
    }
    return owned(this.ctx, () => end, `skill provider ${provider.name}`)
  },
}
