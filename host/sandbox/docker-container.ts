// A container is the engine's child, not ours. From before it is created until it is removed, a shell outside the
// supervisor stands ready to remove it, so it cannot outlive a killed supervisor even if its program ignores stdin's end.
import { spawn } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { PassThrough, Transform } from 'node:stream'
import type { Duplex } from 'node:stream'
import { json } from 'node:stream/consumers'
import { setTimeout as delay } from 'node:timers/promises'
import type Docker from 'dockerode'
import { exitFromStatus, keepTail, withReason } from './exit.ts'
import { textOf } from './files.ts'
import type { Confined, Exit } from './types.ts'
import { namespaceUsage } from './usage.ts'

const startDeadlineMs = 60_000

// It asks twice, in case the engine was still creating the container the first time.
const removeContainer = `
  const [socketPath, name] = process.argv.slice(1)
  const path = '/containers/' + name + '?force=1&v=1'
  const remove = () => http.request({ socketPath, path, method: 'DELETE' }, (reply) => reply.resume()).end()
  remove()
  setTimeout(remove, 3000)`

interface Reaper {
  removeNow(): void
  dismiss(): void
}

/** The shell waits on a pipe, which the kernel closes if the supervisor dies. */
function startReaper(socketPath: string, name: string): Reaper {
  const command = [process.execPath, '-e', removeContainer, socketPath, name]
  const shell = spawn('/bin/sh', ['-c', 'read -r _; exec "$@"', 'cordon-reaper', ...command], {
    cwd: '/',
    env: {},
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  })
  shell.on('error', () => {}).unref()
  return { removeNow: () => shell.stdin.destroy(), dismiss: () => shell.kill('SIGKILL') }
}

/** Splits the engine's frames into stdout, which it passes on, and stderr. Unlike dockerode's, it keeps back-pressure. */
export function demultiplex(stderr: PassThrough): Transform {
  let header: Buffer = Buffer.alloc(0)
  let remaining = 0
  let isStdout = false
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      while (chunk.length > 0) {
        const piece = chunk.subarray(0, remaining || 8 - header.length)
        chunk = chunk.subarray(piece.length)
        if (remaining > 0) {
          remaining -= piece.length
          if (isStdout) this.push(piece)
          else stderr.write(piece)
        } else if ((header = Buffer.concat([header, piece])).length === 8) {
          isStdout = header[0] === 1
          remaining = header.readUInt32BE(4)
          header = Buffer.alloc(0)
        }
      }
      done()
    },
  })
}

/**
 * Resolves with the reply as soon as the engine has begun it. dockerode's own `attach` sends its options as a body,
 * which the engine can take for the start of stdin, and its `wait` does not tell when the waiting has begun.
 */
function openStream(container: Docker.Container, action: string, query: object, hijack: boolean): Promise<Duplex> {
  const request = { path: `/containers/${container.id}/${action}?`, method: 'POST', options: query, hijack }
  return new Promise((resolve, reject) => {
    container.modem.dial(
      { ...request, file: Buffer.alloc(0), isStream: true, statusCodes: { 200: true } },
      (error: Error | null, reply: Duplex) => (error ? reject(error) : resolve(reply)),
    )
  })
}

async function attachAndStart(container: Docker.Container, reaper: Reaper): Promise<Confined> {
  const [socket, waiting] = await Promise.all([
    openStream(container, 'attach', { stream: true, stdin: true, stdout: true, stderr: true }, true),
    openStream(container, 'wait', { condition: 'removed' }, false),
  ])
  const errors = new PassThrough()
  const stderr = keepTail(errors)
  const output = demultiplex(errors)
  // Writing to a container that has ended breaks the socket. To the reader that is the end of the output, as with a pipe.
  socket.pipe(output, { end: false })
  const drained = new Promise<void>((resolve) => {
    for (const event of ['end', 'error', 'close']) socket.on(event, () => resolve())
  }).then(() => void output.end())

  let running = true
  async function waitForExit(): Promise<Exit> {
    const reply = (await json(waiting).catch(() => undefined)) as { StatusCode: number } | undefined
    running = false
    if (!reply) {
      reaper.removeNow()
      socket.destroy()
      return withReason(exitFromStatus(null, stderr()), 'The connection to the Docker engine was lost.')
    }
    reaper.dismiss()
    await Promise.race([drained, delay(1000, undefined, { ref: false })])
    return exitFromStatus(reply.StatusCode, stderr())
  }
  const exited = waitForExit()
  await container.start()

  let initPid: Promise<number | undefined> | undefined
  // The engine's process ids mean nothing here if it runs in another namespace or machine.
  async function findInit(): Promise<number | undefined> {
    const pid = (await container.inspect().catch(() => undefined))?.State.Pid
    return textOf(`/proc/${pid}/cgroup`)?.includes(container.id) ? pid : undefined
  }
  return {
    input: socket,
    output,
    exited,
    async kill() {
      // The engine waits for a container's output to be taken before it removes the container.
      socket.unpipe(output).resume()
      if (running) await container.kill().catch(reaper.removeNow)
      await exited
    },
    async memoryBytes() {
      const pid = await (initPid ??= findInit())
      return running && pid ? namespaceUsage(pid)?.memoryBytes : undefined
    },
  }
}

export async function runContainer(
  docker: Docker,
  socketPath: string,
  options: Docker.ContainerCreateOptions,
): Promise<Confined> {
  const name = `cordon-${randomBytes(8).toString('hex')}`
  const reaper = startReaper(socketPath, name)
  const started = docker.createContainer({ name, ...options }).then((container) => attachAndStart(container, reaper))
  const confined = await Promise.race([started, delay(startDeadlineMs, undefined, { ref: false })]).catch((error) => {
    reaper.removeNow()
    throw error
  })
  if (confined) return confined
  reaper.removeNow()
  throw new Error(`the engine did not start a container within ${startDeadlineMs / 1000} seconds`)
}
