export { HarnessError as WebError } from '../errors.ts'
