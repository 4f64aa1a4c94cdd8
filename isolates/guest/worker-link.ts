// What a runner and a worker cell share.
import type { MessagePort } from 'node:worker_threads'
import type { CellSpec } from '../wire/control.ts'

export interface WorkerData {
  messages: MessagePort
  /** A worker that has asked sleeps on `answered`, then takes the answer from this port. */
  answers: MessagePort
  answered: Int32Array
  /** The file of the built-in that it will be asked to load. */
  preload?: string
}

export type WorkerPost = [channel: number, text: string, isQuestion: boolean]

export interface WorkerControl {
  load(spec: CellSpec, env: NodeJS.ProcessEnv): void
}
