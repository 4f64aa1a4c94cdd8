import { expect, test, vi } from 'vitest'
import { bash, Project } from '../support/cli.ts'
import { toolResults } from '../support/model-server.ts'
import { toolPlugin, writePackage } from './packages.ts'

const plugin = (project: Project, ...args: string[]) => project.cordon(['plugin', ...args])
const skill = (name: string) => `---\ndescription: About ${name}\n---\nDo ${name}.`

test("a patch's skill folders give skills, from the package alone and with prompt:add", async () => {
  const project = new Project({ 'private/diary/SKILL.md': skill('diary') })
  const patch = `
- id: skill-filesystem
  name: '@deepseek-ai/dsh-skill-filesystem'
  config:
    customSkillDirs:
      - !!js process.getBuiltinModule('node:url').fileURLToPath(new URL('skills/', baseUrl))
      - !!js process.getBuiltinModule('node:path').join(process.cwd(), 'private')
- insert: [{ id: more, name: '@deepseek-ai/dsh-skill-filesystem', config: { bundledSkillDir: flat } }]`
  const folder = writePackage(project, 'pack', {
    'cordis.patch.yml': patch,
    'skills/baking/SKILL.md': skill('baking'),
    'skills/baking/notes/oven.md': 'Hot.',
    'flat/sewing.md': skill('sewing'),
  })
  const { stdout, stderr } = await plugin(project, 'add', '--yes', folder, '--grant', 'workspace:read')
  for (const part of ['baking', 'sewing', '[prompt:add]', 'outside the package is not supported']) {
    expect(stdout, stderr).toContain(part)
  }
  const load = (name: string) => ({ name: 'skill', args: { name } })
  const notes = bash(`cat ${project.home}/plugins/store/*/skills/baking/notes/oven.md`)
  const { results } = await project.calls([...['baking', 'sewing', 'diary'].map(load), notes])
  expect(results).toEqual([
    expect.stringMatching(/^Do baking[^]*store\/\w+\/skills\/baking/),
    'Do sewing.',
    expect.stringContaining('no skill named'),
    'Hot.',
  ])
  await plugin(project, 'revoke', 'pack', 'prompt:add')
  expect(JSON.stringify((await project.calls([])).model.requests)).not.toContain('About baking')
})

test("what the code names is a hint that --yes leaves, and a patch's expressions see only granted secrets", async () => {
  const project = new Project({}, { MAPS_API_KEY: 'maps-key-1234', OTHER_TOKEN: 'other-key-5678' })
  const top = `import { readFileSync } from 'node:fs'
    const baseUrl = 'https://maps.test/v1', help = 'https://docs.test/'
    export const unused = (ctx, args) => [fetch(baseUrl + help), readFileSync(args.dir), ctx.get('web').search({}),
      ctx.get('llm').resolveModelInfo(), ctx.tools.execute({ name: 'grep' })]`
  const index = toolPlugin('keys', 'return config.lengths', { top }).replace('apply(ctx)', 'apply(ctx, config)')
  const lengths = "'[process.env.MAPS_API_KEY?.length, process.env.OTHER_TOKEN?.length]'"
  const patch = `- insert: [{ id: maps, name: maps, config: { lengths: !!js ${lengths} } }]`
  const folder = writePackage(project, 'maps', { 'index.js': index, 'cordis.patch.yml': patch })
  const [sheet] = JSON.parse((await plugin(project, 'add', '--yes', '--json', folder)).stdout)
  expect(sheet.grants).toEqual([])
  expect(sheet.notGiven.map(({ grant }: { grant: string }) => grant).sort()).toEqual([
    ...['host:maps.test', 'llm:stream', 'secret:MAPS_API_KEY', 'secret:OTHER_TOKEN'],
    ...['tool:grep', 'tool:web_search', 'tools:call', 'workspace:read'],
  ])
  await plugin(project, 'grant', 'maps', 'secret:MAPS_API_KEY')
  // The model goes on calling, and the test changes the grants from outside meanwhile.
  const model = await project.model(() => ({ calls: [bash('sleep 0.2'), { name: 'keys', args: {} }] }))
  project.start(['run', '--max-steps', '1000', 'watch'])
  const sees = (text: string) =>
    vi.waitFor(() => expect(toolResults(model.requests.at(-1)!).at(-1)).toBe(text), { timeout: 60_000 })
  await sees('13,')
  await plugin(project, 'revoke', 'maps', 'secret:MAPS_API_KEY')
  await sees(',')
  await plugin(project, 'grant', 'maps', 'secret:OTHER_TOKEN')
  await sees(',14')
})
