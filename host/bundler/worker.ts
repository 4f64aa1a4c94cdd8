// The pool's task. An error's class does not survive the way back, so a UserError returns as its message.
import type { ChildProcess } from 'node:child_process'
import { subscribe } from 'node:diagnostics_channel'
import { once } from 'node:events'
import { stop } from 'esbuild'
import { UserError } from '../errors.ts'
import { bundleWithFingerprints } from './bundle.ts'
import type { Fingerprints } from './fingerprint.ts'
import type { Bundle, BundleOptions } from './types.ts'

export type BundleOutcome = { bundle: Bundle; fingerprints: Fingerprints } | { refusal: string }

let esbuild: ChildProcess | undefined
subscribe('child_process', (started) => (esbuild = (started as { process: ChildProcess }).process))

/** Only the thread that started a process can reap it, and the pool ends an idle thread without warning. */
async function endEsbuild(): Promise<void> {
  if (esbuild?.exitCode !== null || esbuild.signalCode !== null) return
  esbuild.ref()
  await Promise.all([once(esbuild, 'exit'), stop()])
}

export default async function bundleInPool(options: BundleOptions): Promise<BundleOutcome> {
  try {
    return await bundleWithFingerprints(options)
  } catch (error) {
    if (error instanceof UserError) return { refusal: error.message }
    throw error
  } finally {
    await endEsbuild()
  }
}
