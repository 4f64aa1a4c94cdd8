// The supervisor's end of one runner. Identity is the stream: a runner can speak only for the cells that were put in it.
import { catalogue } from '../../isolates/wire/catalogue.ts'
import type { CellSpec, Control } from '../../isolates/wire/control.ts'
import { FrameDecoder, frameKinds, frameWriter, type Frame } from '../../isolates/wire/frames.ts'
import { Peer, served } from '../../isolates/wire/peer.ts'
import type { Limits } from '../../policies/index.ts'
import type { Api } from '../../sdk/contracts/define.ts'
import type { Confined, Exit } from '../sandbox/index.ts'
import { Cell, type CellOwner, type Death } from './cell.ts'
import { guardFor, Meter } from './guard.ts'
import { watch } from './watchdog.ts'

export interface RunnerOptions {
  /** Such as "built-ins" or "community". */
  name: string
  limits: Limits
  /** How often its resident memory is measured. Not at all where commands share it and the sandbox bounds them. */
  memoryPollMs?: number
  /** It holds one plugin, and ends with it. */
  isPrivate?: boolean
  /** For a runner whose end is no fault of its cells. Is told how it ended, and gives the cause to report. */
  explainExit?(how: string): Error
  tunnel?: Api<Control['runnerHost']>['tunnel']
}

let lastCellId = 0

export class Runner {
  readonly name: string
  readonly options: RunnerOptions
  readonly cells = new Map<number, Cell>()
  readonly control: Api<Control['runner']>
  readonly send: (frame: Frame) => void
  /** Resolves when the process and all that it started have gone. */
  readonly gone: Promise<void>
  /** Resolves when the process is there, or has failed to start. */
  readonly started: Promise<unknown>
  process: Confined | undefined
  hasEnded = false
  readonly #peer: Peer
  readonly #ending = Promise.withResolvers<void>()
  readonly #messages: Meter
  #unsent: Buffer[] = []

  constructor(starting: Promise<Confined>, options: RunnerOptions) {
    const { name, limits } = options
    this.name = name
    this.options = options
    this.#messages = new Meter(limits.messagesPerSecond, 1000)
    this.send = frameWriter((bytes) => this.#write(bytes))
    const host: Api<Control['runnerHost']> = {
      cellEnded: (id, reason) => this.cells.get(id)?.kill(reason),
      tunnel: options.tunnel ?? refuseTunnel,
    }
    this.#peer = new Peer({
      send: (text) => this.send({ kind: frameKinds.message, cell: 0, channel: 0, text }),
      serve: (_target, method) => served(catalogue.control.runnerHost, host, method),
      defer: process.nextTick,
      report: (error) => this.end(`its runner made a bad call: ${(error as Error).message}`),
      guard: guardFor(`The runner of ${name}`, limits, (reason) => this.end(`its runner was stopped: ${reason}`)),
    })
    this.control = this.#peer.remote<Control['runner']>('runner', catalogue.control.runner)
    this.started = starting.catch(() => {})
    this.gone = starting.then(
      (process) => this.#attach(process),
      (error: Error) => this.end(error.message, { cause: error }),
    )
  }

  startCell(spec: Pick<CellSpec, 'kind' | 'file' | 'code' | 'isProgram' | 'env' | 'proxied'>, owner: CellOwner): Cell {
    const cell = new Cell(this, ++lastCellId, spec.kind, owner)
    const { cellMemoryMb, frameBytes, timers } = owner.authority.limits
    this.cells.set(cell.id, cell)
    this.control.startCell({ ...spec, id: cell.id, memoryMb: cellMemoryMb, frameBytes, timers })
    return cell
  }

  /** Counts from when the process is there, since a pod can take minutes. Gives the way to call it off. */
  deadline(ms: number, late: () => void): () => void {
    const timer = this.started.then(() => setTimeout(late, ms))
    return () => void timer.then(clearTimeout)
  }

  /** Called by a cell that has ended. */
  remove(cell: Cell): void {
    this.cells.delete(cell.id)
    if (this.options.isPrivate) this.end('its plugin has ended')
    else this.control.stopCell(cell.id)
  }

  /** Every cell that is still here dies for this reason. */
  end(reason: string, details: Pick<Death, 'cause' | 'isPlanned'> = {}): void {
    if (this.hasEnded) return
    this.hasEnded = true
    this.#peer.close(new Error(reason))
    const hadNeighbours = this.cells.size > 1 && !details.isPlanned
    for (const cell of [...this.cells.values()]) cell.kill(reason, { hadNeighbours, ...details })
    this.#ending.resolve()
  }

  async #attach(process: Confined): Promise<void> {
    this.process = process
    const decoder = new FrameDecoder(this.options.limits.frameBytes)
    // The exit says more than a broken pipe does.
    process.input.on('error', () => {})
    process.output.on('error', () => {})
    process.output.on('data', (chunk: Buffer) => {
      try {
        if (!this.hasEnded) for (const frame of decoder.push(chunk)) this.#receive(frame)
      } catch (error) {
        this.end(`its runner was stopped: ${(error as Error).message}`)
      }
    })
    void process.exited.then((exit) => {
      const cause = this.hasEnded ? undefined : this.options.explainExit?.(describeExit(exit))
      this.end(cause?.message ?? describeExit(exit), { cause })
    })
    for (const bytes of this.#unsent.splice(0)) this.#write(bytes)
    const stopWatching = watch(this, process)
    await this.#ending.promise
    stopWatching()
    await process.kill()
  }

  #receive(frame: Frame): void {
    if (frame.kind === frameKinds.answer) throw new Error('it answered a question that nobody asked')
    const cell = this.cells.get(frame.cell)
    if (cell) return cell.receive(frame)
    if (!this.#messages.add(1)) throw new Error('it passed the limit messagesPerSecond')
    // Any other number is that of a cell that has just ended, or of one that was never here.
    if (frame.cell === 0) this.#peer.receive(frame.text)
  }

  #write(bytes: Buffer): void {
    if (this.hasEnded) return
    if (!this.process) return void this.#unsent.push(bytes)
    this.process.input.write(bytes)
    const { unreadBytes } = this.options.limits
    if (this.process.input.writableLength > unreadBytes)
      this.end(`its runner passed the limit unreadBytes (${unreadBytes})`)
  }
}

function refuseTunnel(): never {
  throw new Error('This sandbox has no network')
}

function describeExit({ code, signal, stderr }: Exit): string {
  const lines = stderr.trim().split('\n')
  const telling = lines.find((line) => /error|out of memory/i.test(line)) ?? lines.at(-1)
  return `its runner ended with ${signal ?? `code ${code}`}${telling ? `: ${telling.slice(0, 300)}` : ''}`
}
