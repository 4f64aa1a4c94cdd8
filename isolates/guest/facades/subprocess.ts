import type { OutputName, SpawnSpec, SubprocessHandle, SubprocessProvider } from '../../../sdk/contracts/subprocess.ts'
import { followProcess, OutputPipe, TextTail, type Sinks } from './remote-process.ts'

export const subprocessFacade = {
  spawn(remote: SubprocessProvider, spec: SpawnSpec): SubprocessHandle {
    const sinks: Required<Sinks> = { tails: {}, pipes: {} }
    const open = (name: OutputName): ReadableStream<Uint8Array> | undefined => {
      const mode = spec.stdio[name]
      if (typeof mode === 'object') sinks.tails[name] = new TextTail(mode.maxBytes)
      if (mode !== 'pipe') return undefined
      return (sinks.pipes[name] = new OutputPipe()).readable
    }
    const outputs = { stdout: open('stdout'), stderr: open('stderr') }
    const child = followProcess(remote.launch(spec), sinks)
    const release = (): void => Object.values(sinks.pipes).forEach((pipe) => pipe.release())
    spec.signal?.addEventListener('abort', release)
    const ended = Promise.allSettled([child.done]).then(() => {
      spec.signal?.removeEventListener('abort', release)
      for (const pipe of Object.values(sinks.pipes)) pipe.close()
    })
    // Like a pipe's, these writes are ordered and are lost once the process has gone; `done` reports any failure.
    const send = async (call: (id: string) => Promise<unknown>): Promise<void> =>
      void (await Promise.race([child.id.then(call), ended]).catch(() => {}))
    const write = (data?: string | Uint8Array): Promise<void> =>
      send((id) => remote.write(id, typeof data === 'string' ? new TextEncoder().encode(data) : data, spec.signal))

    return {
      get pid() {
        return child.pid
      },
      stdin: spec.stdio.stdin === 'pipe' ? { write, end: () => write() } : undefined,
      ...outputs,
      collected: sinks.tails,
      done: child.done,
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
