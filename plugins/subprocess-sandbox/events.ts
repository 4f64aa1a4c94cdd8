import { setTimeout as sleep } from 'node:timers/promises'
import type { OutputName, ProcessEvent, SpawnSpec } from '../../sdk/index.ts'
import { Collector } from './collector.ts'
import type { Command, OutputListener } from './command.ts'

/** Collected text is sent at most this often, so a program that floods costs the wire a bounded rate. */
const textIntervalMs = 50

/** Starts a command when first read, and reports on it until it exits or the reader leaves. */
export function commandEvents(
  stdio: SpawnSpec['stdio'],
  start: (onOutput: OutputListener) => Promise<Command>,
): AsyncIterableIterator<ProcessEvent> {
  const collectors = new Map<OutputName, Collector>()
  for (const name of ['stdout', 'stderr'] as const) {
    if (typeof stdio[name] === 'object') collectors.set(name, new Collector(stdio[name]))
  }
  const piped: ProcessEvent[] = []
  let starting: Promise<Command> | undefined
  let command: Command | undefined
  let news = Promise.withResolvers<void>()

  const onOutput: OutputListener = (stream, data) => {
    collectors.get(stream)?.add(data)
    if (stdio[stream] === 'pipe') {
      piped.push({ type: 'bytes', stream, data })
      command?.pause()
    }
    news.resolve()
  }

  async function* report(): AsyncGenerator<ProcessEvent> {
    command = await (starting = start(onOutput))
    let over = false
    void command.done.then(() => {
      for (const collector of collectors.values()) collector.close()
      over = true
      news.resolve()
    })
    yield { type: 'started', id: command.id, pid: command.pid }
    let textDueAt = 0
    for (let last = false; !last;) {
      await news.promise
      const early = textDueAt - performance.now()
      if (early > 0 && piped.length === 0 && !over) await sleep(early)
      news = Promise.withResolvers()
      last = over
      yield* piped.splice(0)
      command.resume()
      for (const [stream, collector] of collectors) {
        if (!collector.hasNews) continue
        textDueAt = performance.now() + textIntervalMs
        yield { type: 'text', stream, ...collector.take() }
      }
    }
    yield { type: 'exited', ...(await command.done) }
  }

  const events = report()
  return {
    [Symbol.asyncIterator]() {
      return this
    },
    next: () => events.next(),
    // A generator's own `return` waits behind a pending `next`, which a silent program would never answer.
    async return() {
      await starting?.then(
        (started) => started.terminate(),
        () => {},
      )
      return events.return(undefined)
    },
  }
}
