// Stands in for DSH's skill-filesystem in an installed package's patch. It runs as part of that package, with its grants.
import { hash } from 'node:crypto'
import { globSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs'
import { basename, dirname, join, relative, resolve } from 'node:path'
import { decodeUserFile, defineTool, isInside, userFileLimits, type Context } from '../../sdk/index.ts'
import { packageVariable } from '../../sdk/paths.ts'
import { parseSkill, type ParsedSkill } from '../shared/parse-skill.ts'
import { lines, requiredString } from '../shared/tool-output.ts'
import { warnIgnored } from '../shared/user-files.ts'

export const name = 'package-skills'
export const inject = ['skills', 'tools']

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

  const files = [...customSkillDirs, bundledSkillDir].filter(Boolean).flatMap((given) => {
    const folder = resolve(root, given)
    const found = isInside(root, folder) ? globSync(['*/SKILL.md', '*.md'], { cwd: folder, exclude: ['README*'] }) : []
    if (!isInside(root, folder)) ctx.logger.warn(`A skill folder outside the package is not supported: ${given}`)
    return found.sort().map((file) => join(folder, file))
  })

  // No session's sandbox shows a package, so the files beside a skill are read through a tool, one for each row.
  const identity = [read(join(root, 'package.json')), ...files.map((file) => relative(root, file))]
  const toolName = `skill_file_${hash('sha256', identity.join()).slice(0, 6)}`
  const resourceBase = { kind: 'opaque', description: `its package: read one with the tool ${toolName}` } as const
  const parse = async (file: string): Promise<ParsedSkill> =>
    parseSkill('skills', file.replace(/(\/SKILL)?\.md$/, '/SKILL.md'), read(file))
  const folders = new Map<string, string>()
  for (const file of files) {
    const skill = await parse(file).catch((error: Error) => warnIgnored(ctx, file, error.message))
    if (!skill) continue
    const hasFiles = basename(file) === 'SKILL.md' && readdirSync(dirname(file)).length > 1
    if (hasFiles) folders.set(skill.name, dirname(file))
    ctx.skills.register({ ...skill, ...(hasFiles && { resourceBase }) })
  }
  if (folders.size === 0) return
  ctx.tools.register(
    defineTool({
      name: toolName,
      description: 'Read a file that a loaded skill names, if the skill says to use this tool.',
      parameters: { skill: requiredString, path: requiredString },
      output: { schema: { type: 'string' }, render: (_args, text) => lines(text) },
      isConcurrencySafe: () => true,
      async execute({ skill, path }) {
        if (!folders.has(skill)) throw new Error(`This tool has the files of ${[...folders.keys()].join(', ')}.`)
        return read(resolve(folders.get(skill)!, path))
      },
    }),
  )
}
