// What a program that embeds Cordon imports.
export { exitCodes, UserError } from './errors.ts'
export { Harness, type HarnessOptions } from './harness.ts'
