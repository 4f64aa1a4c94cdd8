import type { Readable, Writable } from 'node:stream'
import type { OutputName, SpawnSpec, SubprocessHandle, SubprocessProvider } from '../../../sdk/contracts/subprocess.ts'
import { fixedLimits } from '../../../sdk/limits.ts'
import { failing } from '../unsupported.ts'
import { followProcess, nodeStreams, OutputPipe, TextTail, type Sinks } from './remote-process.ts'

/** DSH does not check these, and plugins leave parts out. */
function completed({ stdin = 'ignore', stdout, stderr }: SpawnSpec['stdio']): SpawnSpec['stdio'] {
  const bounded = (mode: typeof stdout): typeof stdout =>
    mode === 'pipe' || mode === 'inherit' ? mode : { maxBytes: fixedLimits.savedOutputBytes, ...(mode as object) }
  return { stdin, stdout: bounded(stdout), stderr: bounded(stderr) }
}

export const subprocessFacade = {
  ...failing('subprocess', 'spawnTerminal'),
  spawn(remote: SubprocessProvider, given: SpawnSpec): SubprocessHandle {
    const spec = { ...given, stdio: completed(given.stdio) }
    const sinks: Required<Sinks> = { tails: {}, pipes: {} }
    const open = (name: OutputName): Readable | undefined => {
      const mode = spec.stdio[name]
      if (typeof mode === 'object') sinks.tails[name] = new TextTail(mode.maxBytes)
      if (mode !== 'pipe') return undefined
      return (sinks.pipes[name] = new OutputPipe()).readable
    }
    // Like a pipe's, these writes are ordered and are lost once the process has gone; `done` reports any failure.
    const send = async (call: (id: string) => Promise<unknown>): Promise<void> =>
      void (await Promise.race([child.id.then(call), ended]).catch(() => {}))
    const openInput = (): Writable =>
      new (nodeStreams().Writable)({
        write: (data, _encoding, done) => void send((id) => remote.write(id, data, spec.signal)).then(() => done()),
        final: (done) => void send((id) => remote.write(id, undefined, spec.signal)).then(() => done()),
      })
    const stdin = spec.stdio.stdin === 'pipe' ? openInput() : undefined
    const streams = { stdin, stdout: open('stdout'), stderr: open('stderr') }
    const pipes = Object.values(sinks.pipes)
    const child = followProcess(remote.launch(spec), sinks)
    const release = (): void => pipes.forEach((pipe) => pipe.release())
    spec.signal?.addEventListener('abort', release)
    const done = child.done.finally(() => {
      spec.signal?.removeEventListener('abort', release)
      return Promise.all(pipes.map((pipe) => pipe.close()))
    })
    const ended = Promise.allSettled([done])

    return {
      get pid() {
        return child.pid
      },
      ...streams,
      collected: sinks.tails,
      done,
      terminate() {
        release()
        void send((id) => remote.terminate(id, spec.signal))
      },
      waitForExit: (signal) =>
        new Promise((resolve) => {
          if (signal?.aborted) resolve(false)
          signal?.addEventListener('abort', () => resolve(false), { once: true })
          void ended.then(() => resolve(true))
        }),
    }
  },
}
