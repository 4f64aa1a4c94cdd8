// The API, as a program gets it from the build.
import { expect, test } from 'vitest'
import { createHarness, UserError } from 'cordon-harness'
import { bash, Project } from './support/cli.ts'

test('a program runs tasks, reads their events, answers an approval, cancels and disposes', async () => {
  const project = new Project()
  const outside = project.write('../outside/note', 'canary')
  await project.model([
    { calls: [{ name: 'request_access', args: { path: outside, reason: 'to copy it' } }] },
    { calls: [bash(`cp ${outside} copy`)] },
    { text: 'copied' },
    { text: 'Thinking', hang: true },
  ])
  const questions = []
  const cordon = await createHarness({
    workspace: project.workspace,
    env: project.env,
    answerer: async (question) => (questions.push(question), 'once'),
  })
  try {
    const session = await cordon.session()
    expect(() => session.run(' ')).toThrow(UserError)
    const task = session.run('copy the note', { listChanges: true })
    expect(await Array.fromAsync(task)).toEqual(project.events())
    expect(await task.summary).toMatchObject({
      ...{ result: 'completed', exitCode: 0, answer: 'copied', denials: [] },
      changedFiles: [{ path: 'copy', change: 'added' }],
    })
    expect(questions).toMatchObject([{ sessionId: session.id, capability: { kind: 'path', path: outside } }])
    expect(project.read('copy')).toBe('canary')

    const endless = session.run('think')
    for await (const { type } of endless) if (type === 'assistant/chunk') void cordon.dispose()
    expect(await endless.summary).toMatchObject({ result: 'cancelled', exitCode: 1, usage: { requests: 1 } })
    await expect(cordon.session()).rejects.toThrow('disposed')
  } finally {
    await cordon.dispose()
  }
  expect(project.events().at(-1)).toMatchObject({ type: 'turn/end', data: { reason: { kind: 'aborted' } } })
})

test('a harness without a sandbox opens no session', async () => {
  const { workspace, env } = new Project()
  await using cordon = await createHarness({ workspace, env, sandbox: 'docker' })
  await expect(cordon.session()).rejects.toMatchObject({ name: 'UserError', exitCode: 4 })
})
