// The pool's task. An error's class does not survive the way back, so a UserError returns as its message.
import { UserError } from '../errors.ts'
import { bundleWithFingerprints } from './bundle.ts'
import type { Fingerprints } from './fingerprint.ts'
import type { Bundle, BundleOptions } from './types.ts'

export type BundleOutcome = { bundle: Bundle; fingerprints: Fingerprints } | { refusal: string }

export default async function bundleInPool(options: BundleOptions): Promise<BundleOutcome> {
  try {
    return await bundleWithFingerprints(options)
  } catch (error) {
    if (error instanceof UserError) return { refusal: error.message }
    throw error
  }
}
