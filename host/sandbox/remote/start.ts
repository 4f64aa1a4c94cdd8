// A sandbox on a machine that does not see our files. They are copied into a volume; the sandbox mounts its parts, and
// a courier in a container of its own carries changes, so they come back even after the sandbox's program has died.
import { randomInt } from 'node:crypto'
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { PassThrough } from 'node:stream'
import { setTimeout as delay } from 'node:timers/promises'
import { signalsFolder, silenceMs, volume } from '../../../isolates/courier/messages.ts'
import { oneLine } from '../../terminal-text.ts'
import { withReason } from '../exit.ts'
import { isWithin } from '../files.ts'
import { identityMounts } from '../mounts.ts'
import type { BackendOptions, Confined, Exit, Limits, SandboxSpec } from '../types.ts'
import { Copy } from './copy.ts'
import { Courier } from './courier.ts'
import { layOut } from './layout.ts'
import type { Part } from './layout.ts'
import { courierScript, sandboxScript, signalsTarget } from './scripts.ts'

/** A container that runs `waitingShell`. */
export type Shell = Pick<Confined, 'input' | 'output' | 'exited'>

export interface Order {
  label: string
  /** Also its group. */
  uid: number
  limits: Limits
  mounts: Pick<Part, 'subPath' | 'target' | 'write'>[]
}

/** A volume and its containers. They are asked for in this order. */
export interface Site {
  /** Such as "pod cordon-x7k2p". */
  name: string
  /** Where the sandbox cannot start until a container has filled the volume and ended. Otherwise the courier fills it. */
  loader?(): Promise<Shell>
  courier(): Promise<Shell>
  sandbox(): Promise<Shell>
  /** Never rejects. */
  remove(): Promise<void>
}

type CopiedPart = Part & { copy: Copy }

const stopDeadlineMs = 20_000

function courierIn(shell: Shell): Courier {
  const courier = new Courier(shell)
  shell.input.write(courierScript())
  return courier
}

async function fill(courier: Courier, parts: CopiedPart[]): Promise<void> {
  for (const { folder, mountPoints, copy } of parts) {
    for (const { path, isFolder } of [{ path: '', isFolder: true }, ...mountPoints]) {
      await courier.tell({ do: 'make', path: join(volume, folder, path), stamp: isFolder ? 'folder' : 'file' })
    }
    await copy.push(courier)
  }
}

export async function startRemote(
  spec: SandboxSpec,
  options: BackendOptions,
  open: (order: Order) => Promise<Site>,
): Promise<Confined> {
  // The kernel counts processes by user, so a user of its own makes the limit this sandbox's alone.
  const uid = randomInt(10_000, 60_000)
  mkdirSync(join(options.home, 'sandbox'), { recursive: true, mode: 0o700 })
  const scratch = mkdtempSync(join(options.home, 'sandbox', 'remote-'))
  let site: Site | undefined
  try {
    const tmp = { source: mkdtempSync(join(scratch, 'tmp-')), target: '/tmp', write: true }
    // A /tmp in the spec comes later, and so takes this one's place.
    const parts = layOut([tmp, ...identityMounts(scratch, uid, uid), ...spec.mounts]).map((part) => ({
      ...part,
      copy: new Copy(part.tree, join(volume, part.folder)),
    }))
    const mounts = [...parts, { subPath: signalsFolder, target: signalsTarget, write: false }]
    site = await open({ label: spec.label, uid, limits: spec.limits, mounts })
    let courier = courierIn(await (site.loader ? site.loader() : site.courier()))
    await fill(courier, parts)
    if (site.loader) {
      await courier.tell({ do: 'leave' })
      courier = courierIn(await site.courier())
    }
    const shell = await site.sandbox()
    shell.input.on('error', () => {}).write(sandboxScript(spec))
    const lasting = parts.filter(({ tree }) => !isWithin(tree.root, scratch))
    return supervise(site, shell, courier, lasting, options)
  } catch (error) {
    await site?.remove()
    throw error
  } finally {
    rmSync(scratch, { recursive: true, force: true })
  }
}

function supervise(site: Site, shell: Shell, courier: Courier, parts: CopiedPart[], options: BackendOptions): Confined {
  const notify = (line: string): void => options.progress?.(oneLine(line, 2000))
  const keep = join(options.home, 'sandbox', 'conflicts')
  let queue: Promise<unknown> = Promise.resolve()
  const inTurn = <T>(work: () => Promise<T>): Promise<T> => (queue = queue.then(work, work)) as Promise<T>
  async function pull(): Promise<void> {
    for (const { copy, write } of parts) if (write) (await copy.pull(courier, keep)).forEach(notify)
  }
  const tell = (what: 'stay' | 'stop'): void => void courier.tell({ do: what }).catch(() => {})
  const heartbeat = setInterval(() => tell('stay'), silenceMs / 20).unref()

  const output = shell.output.pipe(new PassThrough())
  const killed = Promise.withResolvers<void>()
  const unresponsive = killed.promise.then(async (): Promise<Exit> => {
    shell.output.unpipe(output).resume()
    output.end()
    tell('stop')
    await delay(stopDeadlineMs, undefined, { ref: false })
    return { code: null, signal: 'SIGKILL', stderr: '' }
  })

  let isOver = false
  let loss: string | undefined
  const describeLoss = ({ message }: Error): string =>
    `The ${site.name} was lost (${oneLine(message, 120)}), and with it the changes that had not come back: files are as the last turn left them.`
  const exited = Promise.race([shell.exited, unresponsive]).then(async (exit) => {
    isOver = true
    const reason = (loss = await inTurn(pull).then(() => undefined, describeLoss))
    if (reason) notify(reason)
    clearInterval(heartbeat)
    await site.remove()
    return withReason(exit, reason)
  })
  async function kill(): Promise<void> {
    killed.resolve()
    await exited
  }
  async function exchange(): Promise<void> {
    await pull()
    for (const { copy } of parts) await copy.push(courier)
  }
  return {
    input: shell.input,
    output,
    exited,
    kill,
    memoryBytes: async () => undefined,
    takeLoss() {
      const taken = loss
      loss = undefined
      return taken
    },
    async exchangeFiles() {
      if (isOver) return void (await exited)
      await inTurn(exchange).catch(async ({ message }: Error) => {
        // Copies that may differ must not be worked on.
        await kill()
        throw new Error(`Files could not be exchanged with the ${site.name}: ${oneLine(message, 400)}.`)
      })
    },
  }
}
