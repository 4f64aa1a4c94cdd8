// Finds the skills and commands that are files: the project's, and then the user's.
import { userFileLimits, type Context, type Skill, type UserFile } from '../../sdk/index.ts'
import { readable, readProjectFile, resolveWithin, warnIgnored } from '../shared/user-files.ts'
import { parseSkill, type SkillKind } from '../shared/parse-skill.ts'

export type RankedSkill = Skill & { rank: number }

const projectFolders = ['.agents', '.dsh', '.claude']
const kinds = ['skills', 'commands'] as const

export async function findSkills(ctx: Context): Promise<RankedSkill[]> {
  const folders = projectFolders.flatMap((folder) => kinds.map((kind) => `${folder}/${kind}`))
  const { workspace, present } = await ctx.userFiles.inWorkspace(folders)

  async function parseAll(
    kind: SkillKind,
    files: (UserFile | undefined)[],
    source: 'project' | 'user',
  ): Promise<RankedSkill[]> {
    const parsed = readable(ctx, files).map(async ({ path, text }): Promise<RankedSkill[]> => {
      const folder = path.slice(0, path.lastIndexOf('/'))
      const resourceBase: Skill['resourceBase'] =
        source === 'project'
          ? { kind: 'directory', path: `${workspace}/${folder}` }
          : { kind: 'opaque', description: `${folder}, which you can reach only if the user has granted that path` }
      try {
        const skill = await parseSkill(kind, path, text)
        const rank = source === 'project' ? 100 : 400
        return [{ ...skill, path, source, provider: 'files', rank, ...(kind === 'skills' && { resourceBase }) }]
      } catch (error) {
        warnIgnored(ctx, path, (error as Error).message)
        return []
      }
    })
    return (await Promise.all(parsed)).flat()
  }

  async function inProject(folder: string): Promise<RankedSkill[]> {
    const kind = folder.split('/')[1] as SkillKind
    let names: string[]
    try {
      names = (await ctx.fs.listDir(await resolveWithin(ctx, workspace, folder))).map(({ name }) => name).sort()
    } catch (error) {
      warnIgnored(ctx, folder, (error as Error).message)
      return []
    }
    const paths =
      kind === 'skills' ? names.map((name) => `${name}/SKILL.md`) : names.filter((name) => name.endsWith('.md'))
    if (paths.length > userFileLimits.files)
      ctx.logger.warn(`Only the first ${userFileLimits.files} in ${folder} are read.`)
    const files = paths
      .slice(0, userFileLimits.files)
      .map((path) => readProjectFile(ctx, workspace, `${folder}/${path}`))
    return parseAll(kind, await Promise.all(files), 'project')
  }

  const personal = kinds.map(async (kind) => parseAll(kind, await ctx.userFiles.personal(kind), 'user'))
  return (await Promise.all([...present.map(inProject), ...personal])).flat()
}
