export { asId as SessionId } from './values.ts'
