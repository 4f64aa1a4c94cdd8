// The supervisor's end of one cell: its channels, its share of the limits, and its death.
import { catalogue } from '../../isolates/wire/catalogue.ts'
import type { CellSpec, Control } from '../../isolates/wire/control.ts'
import { wireError } from '../../isolates/wire/errors.ts'
import { frameKinds, type Frame } from '../../isolates/wire/frames.ts'
import { Peer, served, type PeerOptions } from '../../isolates/wire/peer.ts'
import { describePrincipal } from '../../policies/index.ts'
import type { Api } from '../../sdk/contracts/define.ts'
import type { Authority } from '../authority.ts'
import type { Core } from '../core.ts'
import { attemptRecorder } from '../plugins/missing-paths.ts'
import type { Scope } from '../services/caller.ts'
import { oneLine } from '../terminal-text.ts'
import { guardFor, Meter } from './guard.ts'
import type { Runner } from './runner.ts'

export interface CellOwner {
  core: Core
  authority: Authority
  /** The one session that the cell serves, if there is just one. */
  session?: Scope
  /** Takes what the cell logs, in the user's place. */
  log?(text: string): void
}

export interface Death {
  /** What the cell's open calls were told. */
  error: Error
  reason: string
  /** The whole runner ended, so the fault may be another cell's. */
  hadNeighbours?: boolean
  /** Why the runner could not be started. */
  cause?: Error
  /** Cordon ended it so that it would start again, under other grants. It is no fault of the plugin's. */
  isPlanned?: boolean
}

const maxReason = 1000

export class Cell {
  readonly runner: Runner
  readonly id: number
  readonly kind: CellSpec['kind']
  readonly owner: CellOwner
  readonly label: string
  readonly control: Api<Control['cell']>
  /** Only a program's cell answers here. */
  readonly program: Api<Control['program']>
  readonly onDeath = new Set<(death: Death) => void>()
  usage = { cpuMs: 0, busyMs: 0, heapBytes: 0 }
  death: Death | undefined
  readonly #channels = new Map<number, Peer>()
  readonly #messages: Meter
  readonly #logVolume: Meter
  #nextChannel = 0
  #isMuted = false

  constructor(runner: Runner, id: number, kind: CellSpec['kind'], owner: CellOwner) {
    const { principal, limits } = owner.authority
    this.runner = runner
    this.id = id
    this.kind = kind
    this.owner = owner
    this.label = describePrincipal(principal)
    this.#messages = new Meter(limits.messagesPerSecond, 1000)
    this.#logVolume = new Meter(limits.logBytesPerMinute, 60_000)
    const host: Api<Control['cellHost']> = {
      log: (level, text) => this.log(level, text),
      crash: (message) => this.kill(`it threw an error that nothing caught: ${message}`),
      attempt: attemptRecorder(owner),
      fetch: (request, signal) => this.#fetch(request, signal),
    }
    const { peer } = this.open({ serve: (_target, method) => served(catalogue.control.cellHost, host, method) })
    this.control = peer.remote<Control['cell']>('cell', catalogue.control.cell)
    this.program = peer.remote<Control['program']>('program', catalogue.control.program)
  }

  get handleCount(): number {
    return this.#channels.values().reduce((sum, peer) => sum + peer.handleCount, 0)
  }

  open(options: Pick<PeerOptions, 'serve' | 'objects'>): { peer: Peer; close(): void } {
    const channel = this.#nextChannel++
    const peer = new Peer({
      ...options,
      send: (text) => this.runner.send({ kind: frameKinds.message, cell: this.id, channel, text }),
      defer: process.nextTick,
      report: (error) => this.log('error', (error as Error).message),
      guard: guardFor(this.label, this.owner.authority.limits, (reason) => this.kill(reason)),
    })
    if (this.death) peer.close(this.death.error)
    else this.#channels.set(channel, peer)
    const close = (): void => {
      this.#channels.delete(channel)
      peer.close(wireError('UNAVAILABLE', `${this.label} has been unloaded`))
    }
    return { peer, close }
  }

  receive({ kind, channel, text }: Frame): void {
    const { messagesPerSecond, frameBytes } = this.owner.authority.limits
    if (text.length > frameBytes) return this.kill(`it sent a message over the limit frameBytes (${frameBytes})`)
    if (!this.#messages.add(1)) return this.kill(`it passed the limit messagesPerSecond (${messagesPerSecond})`)
    const peer = this.#channels.get(channel)
    if (kind === frameKinds.message) return peer?.receive(text)
    const answer = (text: string): void => this.runner.send({ kind: frameKinds.answer, cell: this.id, channel, text })
    if (peer) peer.receive(text, answer)
    else answer(JSON.stringify({ type: 'error', id: 0, error: { message: 'This plugin has been unloaded' } }))
  }

  /** Whoever wants the cell to stay dead removes its `onDeath` first. */
  kill(why: string, details: Omit<Death, 'error' | 'reason'> = {}): void {
    if (this.death) return
    // Part of it may be the cell's own words.
    const reason = oneLine(this.#redacted(why, 2 * maxReason), maxReason)
    const error = wireError('UNAVAILABLE', `${this.label} was stopped: ${reason}`)
    const death = (this.death = { error, reason, ...details })
    for (const listener of [...this.onDeath]) listener(death)
    for (const peer of this.#channels.values()) peer.close(error)
    this.#channels.clear()
    this.runner.remove(this)
  }

  log(level: string, text: string): void {
    const { core, authority } = this.owner
    const { logLineBytes, logBytesPerMinute } = authority.limits
    if (this.owner.log) return this.owner.log(text)
    if (level === 'debug') return
    const line = this.#redacted(text, logLineBytes).slice(0, logLineBytes)
    const prefix = `[${authority.principal.name}]`
    const wasMuted = this.#isMuted
    this.#isMuted = !this.#logVolume.add(prefix.length + line.length + 1)
    if (!this.#isMuted) core.notify(`${prefix} ${level === 'info' ? '' : `${level}: `}${line}`)
    else if (!wasMuted) core.notify(`${prefix} is muted for passing the limit logBytesPerMinute (${logBytesPerMinute})`)
  }

  #redacted(text: string, length: number): string {
    const { redactor } = this.owner.core.credentials
    return redactor.text(redactor.startOf(text, length))
  }

  async *#fetch(
    ...[request, signal]: Parameters<Api<Control['cellHost']>['fetch']>
  ): ReturnType<Api<Control['cellHost']>['fetch']> {
    const { core, authority, session } = this.owner
    const body = request.body === undefined ? undefined : Buffer.from(request.body, 'base64')
    const { url, method, headers } = request
    const occasion = { signal, sessionId: session?.id }
    const { body: reply, ...head } = await core.gate.fetch(
      authority.principal,
      { url, method, headers, body },
      occasion,
    )
    try {
      yield { head }
      for await (const data of reply) yield { data }
    } finally {
      reply.destroy()
    }
  }
}
