import type { Context } from '../../../kernel/index.ts'
import type { Api, Off } from '../../../sdk/contracts/define.ts'
import type { SkillCandidate, SkillLookup, Skills, skills } from '../../../sdk/contracts/skills.ts'
import { owned } from '../objects.ts'
import { failing } from '../unsupported.ts'

type Remote = Api<typeof skills>
type Lookup = SkillLookup & { scope?: { ctx?: Context } }

/** DSH names the agent whose skills are meant as `scope`, where Cordon uses its context. */
function inScope(remote: Remote, { scope, ...lookup }: Lookup = {}): [Pick<Remote, 'list' | 'get'>, SkillLookup] {
  return [scope?.ctx?.get('skills') ?? remote, lookup]
}

export const skillsFacade = {
  ...failing('skills', 'snapshot'),
  list(remote: Remote, options?: Lookup): Promise<unknown> {
    const [service, lookup] = inScope(remote, options)
    return service.list(lookup)
  },
  get(remote: Remote, name: string, options?: Lookup): Promise<unknown> {
    const [service, lookup] = inScope(remote, options)
    return service.get(name, lookup)
  },
  registerProvider(this: { ctx: Context }, remote: Remote, create: Parameters<Skills['registerProvider']>[0]): Off {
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
