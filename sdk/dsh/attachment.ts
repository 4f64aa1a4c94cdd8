export { AttachmentError } from './errors.ts'
export { asId as AttachmentId, asId as ImageVariantId } from './values.ts'
