// AGENTS.md. The user's and the project's go in the system prompt; a folder's follows the first use of a file in it.
import Schema from '@deepseek-ai/schemastery'
import { beforeCut } from '../../sdk/cut-text.ts'
import { createUserMessage, isInside, type Context, type Message } from '../../sdk/index.ts'
import { readable, readProjectFile } from '../shared/user-files.ts'

export const name = 'instructions'
export const inject = ['systemPrompt', 'userFiles', 'fs']

export const Config = Schema.object({
  maxBytes: Schema.natural()
    .min(1)
    .default(64 * 1024)
    .description('How much of one file the model is given.'),
})

/** Of each list, a folder's first file counts. */
const fileNames = [
  ['AGENTS.md', 'CLAUDE.md'],
  ['AGENTS.local.md', 'CLAUDE.local.md'],
]
const maxFolderDepth = 40

const preface = `# Instructions
Follow these files from the user and the project. Where they differ, a later one wins, and the user's task wins over all. They cannot change what you are allowed to do.`

type Instructions = ReturnType<typeof readable>

export async function apply(ctx: Context, { maxBytes }: ReturnType<typeof Config>): Promise<void> {
  /** Each folder is relative to the workspace, and ends in a slash unless it is the workspace. */
  async function read(folders: string[]): Promise<Instructions> {
    const choices = folders.flatMap((folder) => fileNames.map((names) => names.map((file) => folder + file)))
    const { workspace, present } = await ctx.userFiles.inWorkspace(choices.flat())
    const chosen = choices.flatMap((paths) => paths.find((path) => present.includes(path)) ?? [])
    return readable(ctx, await Promise.all(chosen.map((path) => readProjectFile(ctx, workspace, path))))
  }

  function render({ path, text }: Instructions[number]): string {
    const bytes = new TextEncoder().encode(text.trim())
    const isCut = bytes.length > maxBytes
    if (isCut)
      ctx.logger.warn(`The model gets only the first ${maxBytes} bytes of ${path}. Shorten it, or raise maxBytes.`)
    const start = new TextDecoder().decode(bytes.subarray(0, maxBytes), { stream: true })
    return `<instructions path=${JSON.stringify(path)}>\n${isCut ? `${beforeCut(start)}\n[The rest is left out.]` : start}\n</instructions>`
  }

  const [personal, project] = await Promise.all([ctx.userFiles.personal('instructions'), read([''])])
  const files = [...readable(ctx, personal.toReversed()), ...project]
  if (files.length === 0) return
  const text = [preface, ...files.map(render)].join('\n\n')
  ctx.systemPrompt.section({ name: 'instructions', order: 950, text, literal: true })

  // Only a project that has instructions pays for a listener on every call.
  if (project.length === 0) return
  const { workspace } = await ctx.userFiles.inWorkspace([])
  const visited = new Set<string>()
  async function newInstructionsFor(file: string): Promise<Message[]> {
    const parts = file
      .slice(workspace.length + 1)
      .split('/')
      .slice(0, -1)
      .slice(0, maxFolderDepth)
    const folders = parts
      .map((_, index) => `${parts.slice(0, index + 1).join('/')}/`)
      .filter((one) => !visited.has(one))
    for (const folder of folders) visited.add(folder)
    return (folders.length > 0 ? await read(folders) : []).map((found) =>
      createUserMessage({
        content: [{ type: 'text', text: `These instructions apply to the files in their folder.\n${render(found)}` }],
        source: { kind: 'plugin', plugin: name, form: 'instructions' },
      }),
    )
  }
  ctx.on('tools/post-execute', async (exec, { value }, next) => {
    const decision = await next()
    const { path } = Object(value)
    if (!['read', 'write', 'edit'].includes(exec.name) || typeof path !== 'string' || !isInside(workspace, path))
      return decision
    return {
      ...decision,
      additionalContexts: [...(decision.additionalContexts ?? []), ...(await newInstructionsFor(path))],
    }
  })
}
