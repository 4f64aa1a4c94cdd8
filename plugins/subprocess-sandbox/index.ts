// Runs programs. It lives inside the session's sandbox, so whatever it starts is confined as it is.
import { randomUUID } from 'node:crypto'
import type { Context, SpawnSpec, SubprocessProvider } from '../../sdk/index.ts'
import { endTree } from '../shared/process-tree.ts'
import { findProgram } from '../shared/programs.ts'
import { Collector } from './collector.ts'
import { Command, type OutputListener } from './command.ts'
import { commandEvents } from './events.ts'
import { PipeSupply } from './pipes.ts'
import { notFound, refuseNarrowerPolicy } from './refusals.ts'

export const name = 'subprocess-sandbox'

export function apply(ctx: Context): void {
  // Every command's id starts with this, so that one search finds what any of them left behind.
  const mark = randomUUID()
  const running = new Map<string, Command>()
  const supply = new PipeSupply()

  ctx.effect(() => {
    void supply.refill()
    return async () => {
      await Promise.all([...running.values()].map((command) => command.terminate()))
      await Promise.all([endTree({ mark }, 0), supply.close()])
    }
  })

  async function start(spec: SpawnSpec, onOutput: OutputListener): Promise<Command> {
    refuseNarrowerPolicy(spec.sandboxPolicy)
    spec.signal?.throwIfAborted()
    const pipes = { stdout: await supply.take(), stderr: await supply.take() }
    const command = await Command.start({ id: `${mark}.${randomUUID()}`, spec, pipes }, onOutput)
    running.set(command.id, command)
    void command.done.then(() => running.delete(command.id))
    return command
  }

  const provider: SubprocessProvider = {
    async run(spec) {
      const collectors = { stdout: new Collector(spec.stdio.stdout), stderr: new Collector(spec.stdio.stderr) }
      const command = await start(spec, (stream, chunk) => collectors[stream].add(chunk))
      let timedOut = false
      const expire = (): void => {
        timedOut = !command.exited && !spec.signal?.aborted
        if (timedOut) void command.terminate()
      }
      const timer = spec.timeoutMs ? setTimeout(expire, spec.timeoutMs) : undefined
      const outcome = await command.done
      clearTimeout(timer)
      for (const collector of Object.values(collectors)) collector.close()
      const aborted = !timedOut && spec.signal?.aborted === true
      return { ...outcome, timedOut, aborted, stdout: collectors.stdout.take(), stderr: collectors.stderr.take() }
    },
    launch: (spec) => commandEvents(spec.stdio, (onOutput) => start(spec, onOutput)),
    write: async (id, data) => running.get(id)?.write(data),
    terminate: async (id) => running.get(id)?.terminate(),
    async resolveExecutable(program, env) {
      const found = findProgram(program, env?.PATH ?? process.env.PATH)
      if (found === undefined) throw notFound(program)
      return found
    },
  }
  ctx.reflect.provide('subprocess', provider)
}
