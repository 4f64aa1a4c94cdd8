// Stands in for DSH's skill-filesystem in an installed package's patch. It runs as part of that package, with its grants.
import { globSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'
import { decodeUserFile, isInside, userFileLimits, type Context } from '../../sdk/index.ts'
import { packageVariable } from '../../sdk/paths.ts'
import { parseSkill, type ParsedSkill } from '../shared/parse-skill.ts'
import { warnIgnored } from '../shared/user-files.ts'

export const name = 'package-skills'
export const inject = ['skills']

interface Settings {
  customSkillDirs?: string[]
  bundledSkillDir?: string
}

export async function apply(
  ctx: Context,
  { customSkillDirs = [], bundledSkillDir = '' }: Settings = {},
): Promise<void> {
  const root = process.env[packageVariable]
  if (!root) throw new Error('Only an installed package can mount this. Put your own skills in $CORDON_HOME/skills.')

  function read(path: string): string {
    if (!isInside(root!, realpathSync(path))) throw new Error('it is outside the package')
    if (statSync(path).size > userFileLimits.bytes) throw new Error(userFileLimits.tooLarge)
    const { text, problem } = decodeUserFile(path, readFileSync(path))
    if (text === undefined) throw new Error(problem)
    return text
  }

  const files = [customSkillDirs, bundledSkillDir]
    .flat()
    .filter(Boolean)
    .flatMap((given) => {
      const folder = resolve(root, given)
      const found = isInside(root, folder)
        ? globSync(['*/SKILL.md', '*.md'], { cwd: folder, exclude: ['README*'] })
        : []
      if (!isInside(root, folder)) ctx.logger.warn(`A skill folder outside the package is not supported: ${given}`)
      return found.sort().map((file) => join(folder, file))
    })

  const parse = async (file: string): Promise<ParsedSkill> =>
    parseSkill('skills', file.replace(/(\/SKILL)?\.md$/, '/SKILL.md'), read(file))
  for (const file of files) {
    const skill = await parse(file).catch((error: Error) => warnIgnored(ctx, file, error.message))
    const hasFiles = basename(file) === 'SKILL.md' && readdirSync(dirname(file)).length > 1
    const resourceBase = { kind: 'directory', path: dirname(file) } as const
    if (skill) ctx.skills.register({ ...skill, ...(hasFiles && { resourceBase }) })
  }
}
