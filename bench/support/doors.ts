// One task through each way in, from the start of the process to the answer.
import { Readable, Writable } from 'node:stream'
import { client, ndJsonStream, PROTOCOL_VERSION } from '@agentclientprotocol/sdk'
import { distPath } from '../../host/paths.ts'
import { withPeak } from './processes.ts'
import { bin, type Cost, type Scene } from './scene.ts'
import { answer, serve } from './server.ts'
import { check } from './table.ts'

export type Door = (scene: Scene, task: string) => Promise<Cost>

export const cli: Door = async (scene, task) => answered(await scene.cordon('run', task))

export const library: Door = async (scene, task) => {
  const program = `import { createHarness } from ${JSON.stringify(distPath('host', 'index.js'))}
    await using cordon = await createHarness({ workspace: '.' })
    const task = (await cordon.session()).run(process.argv[2])
    for await (const event of task);
    console.log((await task.summary).answer)`
  return answered(await scene.node([scene.write('../program.mjs', program), task]))
}

export const web: Door = async (scene, task) => {
  const startedAt = performance.now()
  const { child, create, run } = await serve(scene)
  const [ending, peakMib] = await withPeak(child.pid!, run(await create(), task))
  check(ending === 'completed', `The task ended with ${ending}`)
  return { ms: performance.now() - startedAt, peakMib }
}

export const acp: Door = async (scene, text) => {
  const startedAt = performance.now()
  const child = scene.start([bin, 'acp'])
  let stdout = ''
  const { agent } = client({ name: 'bench' })
    .onNotification('session/update', ({ params: { update } }) => {
      if (update.sessionUpdate === 'agent_message_chunk' && update.content.type === 'text')
        stdout += update.content.text
    })
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>))
  await agent.request('initialize', { protocolVersion: PROTOCOL_VERSION })
  const { sessionId } = await agent.request('session/new', { cwd: scene.workspace, mcpServers: [] })
  const prompt = agent.request('session/prompt', { sessionId, prompt: [{ type: 'text', text }] })
  const [, peakMib] = await withPeak(child.pid!, prompt)
  return answered({ ms: performance.now() - startedAt, peakMib, stdout })
}

function answered(outcome: Cost & { stdout: string }): Cost {
  check(outcome.stdout.includes(answer), `The answer was: ${outcome.stdout}`)
  return outcome
}
