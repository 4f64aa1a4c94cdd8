export { WebError } from './errors.ts'
