// What a runner needs of either kind of cell.
import type { CellUsage } from '../wire/control.ts'

export type Delivery = [channel: number, text: string]

export interface CellLink {
  send(channel: number, text: string): void
  /** The cell is blocked until `answer` is called. */
  ask(channel: number, text: string): void
  /** A fatal end takes the whole runner with it. */
  ended(reason: string, isFatal?: boolean): void
}

export interface RunningCell {
  deliver(messages: Delivery[]): void
  answer(text: string): void
  /** Never waits for the cell, which may be spinning. */
  usage(): Omit<CellUsage, 'cell'>
  stop(): void
}
