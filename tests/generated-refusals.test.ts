import { expect, test } from 'vitest'
import { Project } from './support/cli.ts'
import { define, run } from './support/generated.ts'

test('the summary offers no rule for what generated code can never hold', async () => {
  const calls = [define('wide', 'return { apply() {} }', ['services:reserved']), run('wide-1')]
  const { stderr } = await new Project().calls(calls, { args: ['--preset', 'cordis'] })
  const refusals = stderr.split('\n').filter((line) => line.startsWith('Refused: '))
  expect(refusals).toEqual([expect.stringMatching(/may not .*services:reserved.*cordon plugin add/)])
})
