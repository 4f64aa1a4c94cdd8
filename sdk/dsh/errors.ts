// An error from outside the plugin's bundle is of no class in it, so `instanceof` goes by its code.
import * as sdk from '../errors.ts'

/** By the name of the class, since some of them come from DSH's own packages and only extend ours. */
const codesOf: Record<string, RegExp> = {
  HarnessError: /^(?!ERR_|E[A-Z\d]+$)[A-Z][A-Z_]+$/,
  AttachmentError: /IMAGE|ATTACHMENT/,
  FsError: /^FS_/,
  SettingsConflictError: /^SETTINGS_CONFLICT$/,
  WebError: /^WEB_/,
}

export class HarnessError extends sdk.HarnessError {
  static override [Symbol.hasInstance](value: unknown): boolean {
    if (Function.prototype[Symbol.hasInstance].call(this, value)) return true
    if (this === HarnessError && value instanceof sdk.HarnessError) return true
    // A bundler may have added a number to the name, or an underscore before it.
    const name = this.name.replace(/^_|\d+$/g, '')
    return value instanceof Error && Object.hasOwn(codesOf, name) && codesOf[name]!.test(Object(value).code ?? '')
  }
}

export class AttachmentError extends HarnessError {}

export class WebError extends HarnessError {}

export class SettingsConflictError extends HarnessError {
  readonly expected: number
  readonly actual: number

  constructor(namespace: string, expected: number, actual: number) {
    super(`The settings "${namespace}" are at revision ${actual}, not ${expected}`, 'SETTINGS_CONFLICT')
    this.expected = expected
    this.actual = actual
  }
}
