import { fixedLimits } from '../../sdk/limits.ts'
import { HarnessError } from '../../sdk/errors.ts'
import type { Runner } from '../cells/runner.ts'

const maxCharacters = fixedLimits.generatedSourceCharacters

/** Has the runner check a function's body and remove its types. Gives the source of the async function. */
export async function functionOf(body: string, runner: Runner): Promise<string> {
  if (body.length > maxCharacters) {
    throw new HarnessError(`The code is over ${maxCharacters} characters. Keep data in a file.`, 'TOO_LARGE')
  }
  await runner.started
  return runner.control.functionOf(body)
}
