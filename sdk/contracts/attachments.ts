// An image travels inside its message, so there is no store to read: a reference to an image holds its data.
import { Type, type Static } from '@sinclair/typebox'
import { Count, method } from './define.ts'
import type { ResultBlock } from './messages.ts'

export const ImageLimits = Type.Object({
  maxImageBytes: Count,
  maxImagesPerMessage: Count,
  maxMessageImageBytes: Count,
  maxImagePixels: Count,
  maxImageDimension: Count,
  mediaTypes: Type.Array(Type.String()),
})
export type ImageLimits = Static<typeof ImageLimits>

export const attachments = { limits: method('sync', 'basic', [], ImageLimits) }

type Inline = Extract<ResultBlock, { type: 'image' }>['attachment']

export interface ImageInput extends Omit<Inline, 'data'> {
  data: Uint8Array
}

export interface ImageReference extends Inline {
  attachmentId: string
  bytes: number
  width: number
  height: number
}

export interface Attachments {
  readonly imageLimits: ImageLimits
  validateImage(input: ImageInput): Promise<void>
  saveImage(input: ImageInput): Promise<ImageReference>
  saveImages(inputs: ImageInput[]): Promise<ImageReference[]>
  readImage(reference: Partial<ImageReference>): Promise<{ ref: ImageReference; data: Uint8Array }>
}

declare module '../../kernel/index.ts' {
  interface Context {
    attachments: Attachments
  }
}
