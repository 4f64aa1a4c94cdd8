export { HarnessError as AttachmentError } from '../errors.ts'
export { asId as AttachmentId } from './values.ts'
