// The runtime inside a cell. It shares its realm with the plugin, so it is a convenience and never a boundary.
import * as kernel from '../../kernel/index.ts'
import type { Api } from '../../sdk/contracts/define.ts'
import type { LibraryName } from '../globals/bridge.ts'
import type { Delivery } from '../runner/cell.ts'
import { catalogue } from '../wire/catalogue.ts'
import type { Control } from '../wire/control.ts'
import { errorData } from '../wire/errors.ts'
import { Peer, served, type PeerOptions } from '../wire/peer.ts'
import { configForm } from './config-form.ts'
import { describe, pluginOf } from './describe.ts'
import { evaluateExpressions } from './expressions.ts'
import { GuestMount } from './mount.ts'
import { throwWithPlace, useLineTable, withPlace } from './stacks.ts'

export interface Platform {
  send(channel: number, text: string): void
  ask(channel: number, text: string): string
  defer(work: () => void): void
  library(name: LibraryName): Record<string, unknown>
  format(...args: unknown[]): string
}

export class Guest {
  readonly host: Api<Control['cellHost']>
  readonly #platform: Platform
  readonly #control: Peer
  readonly #mounts = new Map<number, GuestMount>()
  readonly #plugin = Promise.withResolvers<kernel.Plugin>()
  #lastChannel = 0

  constructor(platform: Platform) {
    this.#platform = platform
    const cell: Api<Control['cell']> = {
      describe: async () => describe(await this.#plugin.promise),
      configForm: async (config) => configForm(await this.#plugin.promise, config),
      ping: async (text) => text,
      evaluate: async (sources, snapshot) => evaluateExpressions(sources, snapshot),
    }
    this.#control = new Peer({ ...this.#link(0), serve: (_, method) => served(catalogue.control.cell, cell, method) })
    this.host = this.#control.remote<Control['cellHost']>('cellHost', catalogue.control.cellHost)
    // Whoever asks for the plugin is told why there is none.
    this.#plugin.promise.catch(() => {})
    Object.assign(globalThis, { __cordon: { kernel, library: platform.library, useLineTable } })
  }

  load(namespace: Promise<unknown>): void {
    this.#plugin.resolve(namespace.then(pluginOf).catch(throwWithPlace))
  }

  receive(deliveries: Delivery[]): void {
    for (const [channel, text] of deliveries) {
      if (channel > this.#lastChannel) this.#open((this.#lastChannel = channel))
      const peer = channel === 0 ? this.#control : this.#mounts.get(channel)?.peer
      peer?.receive(text)
    }
  }

  crash(error: unknown): void {
    this.host.crash(error instanceof Error ? withPlace(error) : errorData(error).message)
  }

  #open(channel: number): void {
    const mount = new GuestMount(this.#plugin.promise, this.#link(channel), {
      log: (level, args) => this.#log(level, args),
      ended: () => this.#mounts.delete(channel),
    })
    this.#mounts.set(channel, mount)
  }

  #link(channel: number): Omit<PeerOptions, 'serve'> {
    const { send, ask, defer } = this.#platform
    return {
      send: (text) => send(channel, text),
      ask: (text) => ask(channel, text),
      defer,
      report: (error) => this.#log('error', [error]),
    }
  }

  #log(level: kernel.LoggerType, args: unknown[]): void {
    const parts = args.map((arg) => (arg instanceof Error ? withPlace(arg) : arg))
    this.host.log(
      level,
      parts.length === 1 && typeof parts[0] === 'string' ? parts[0] : this.#platform.format(...parts),
    )
  }
}
