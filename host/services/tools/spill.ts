// A result that would crowd the model's window keeps its start and its end. The whole goes to a file in the sandbox.
import { randomUUID } from 'node:crypto'
import { fixedLimits } from '../../../sdk/limits.ts'
import type { FsProvider } from '../../../sdk/contracts/fs.ts'
import type { ResultBlock } from '../../../sdk/contracts/messages.ts'
import { textOf } from '../../../sdk/messages.ts'

/** Above what the built-in tools ever give, so that their own advice on how to read on stays whole. */
export const maxResultCharacters = fixedLimits.toolResultCharacters
const keptAtEachEnd = 20_000

export async function withinLimit(
  content: ResultBlock[],
  fs: () => FsProvider | undefined,
  temporaryFolder: () => Promise<string> = async () => '/tmp',
): Promise<ResultBlock[]> {
  const text = textOf(content)
  if (text.length <= maxResultCharacters) return content
  const file = `${await temporaryFolder()}/tool-output-${randomUUID().slice(0, 8)}.txt`
  const saved = await fs()
    ?.change(file, { kind: 'create', content: text })
    .then(
      () => `The whole output is saved in ${file}; use grep, or read with an offset.`,
      (error: Error) => `It could not be saved: ${error.message}`,
    )
  const notice = `[${text.length - 2 * keptAtEachEnd} characters were cut here.${saved ? ` ${saved}` : ''}]`
  const shown = `${text.slice(0, keptAtEachEnd)}\n${notice}\n${text.slice(-keptAtEachEnd)}`.toWellFormed()
  return [{ type: 'text', text: shown }, ...content.filter(({ type }) => type !== 'text')]
}
