import type { attachments, ImageInput, ImageReference } from '../../../sdk/contracts/attachments.ts'
import type { Api } from '../../../sdk/contracts/define.ts'
import type { ResultBlock } from '../../../sdk/contracts/messages.ts'
import { HarnessError } from '../../../sdk/errors.ts'

type Remote = Api<typeof attachments>
type Size = [width: number, height: number]

/** A tool often passes on only the fields that DSH's references have, so the latest images are kept by their ids. */
const recent = new Map<string, string>()
const maxRecent = 20

function dataOf({ data, attachmentId = '' }: Partial<ImageReference>): string {
  const found = data ?? recent.get(attachmentId)
  if (found === undefined) throw new HarnessError(`The image ${attachmentId} is no longer held`, 'ATTACHMENT_NOT_FOUND')
  return found
}

export function withImageData(content: ResultBlock[]): ResultBlock[] {
  if (recent.size === 0 || !Array.isArray(content)) return content
  return content.map((block) =>
    block.type === 'image' ? { ...block, attachment: { ...block.attachment, data: dataOf(block.attachment) } } : block,
  )
}

function jpegSize(image: Buffer): Size {
  let at = 2
  // The markers from 0xc0 on start a frame, but for three that are tables.
  while (image[at + 1]! >> 4 !== 0xc || [0xc4, 0xc8, 0xcc].includes(image[at + 1]!))
    at += 2 + image.readUInt16BE(at + 2)
  return [image.readUInt16BE(at + 7), image.readUInt16BE(at + 5)]
}

function webpSize(image: Buffer): Size {
  const format = image.toString('latin1', 15, 16)
  if (format === 'X') return [image.readUIntLE(24, 3) + 1, image.readUIntLE(27, 3) + 1]
  if (format !== 'L') return [image.readUInt16LE(26) & 0x3fff, image.readUInt16LE(28) & 0x3fff]
  return [(image.readUInt32LE(21) & 0x3fff) + 1, ((image.readUInt32LE(21) >> 14) & 0x3fff) + 1]
}

const formats: Record<string, [signature: RegExp, size: (image: Buffer) => Size]> = {
  'image/png': [/^\x89PNG/, (image) => [image.readUInt32BE(16), image.readUInt32BE(20)]],
  'image/gif': [/^GIF8/, (image) => [image.readUInt16LE(6), image.readUInt16LE(8)]],
  'image/jpeg': [/^\xff\xd8/, jpegSize],
  'image/webp': [/^RIFF.{4}WEBP/s, webpSize],
}

function measured(remote: Remote, { data, mediaType, name }: ImageInput): ImageReference {
  const image = Buffer.from(data)
  const { maxImageBytes, maxImageDimension } = remote.limits()
  const [signature, sizeOf] = formats[mediaType] ?? []
  if (!signature?.test(image.toString('latin1', 0, 12))) {
    throw new HarnessError(`The data is not an image of the type ${mediaType}`, 'UNSUPPORTED_IMAGE_TYPE')
  }
  const [width, height] = sizeOf!(image)
  if (image.length > maxImageBytes || Math.max(width, height) > maxImageDimension) {
    throw new HarnessError(
      `An image may have ${maxImageBytes} bytes and ${maxImageDimension} pixels a side`,
      'IMAGE_TOO_LARGE',
    )
  }
  const reference = {
    attachmentId: crypto.randomUUID(),
    mediaType,
    bytes: image.length,
    width,
    height,
    ...(name && { name }),
  }
  // Not enumerable, so that a reference is as small as DSH's where it is stored or checked against a schema.
  return Object.defineProperty(reference, 'data', { value: image.toString('base64') }) as ImageReference
}

async function saveImage(remote: Remote, input: ImageInput): Promise<ImageReference> {
  const reference = measured(remote, input)
  recent.set(reference.attachmentId, reference.data)
  if (recent.size > maxRecent) recent.delete(recent.keys().next().value!)
  return reference
}

async function readImage(
  remote: Remote,
  reference: ImageReference,
): Promise<{ ref: ImageReference; data: Uint8Array }> {
  const data = Buffer.from(dataOf(reference), 'base64')
  return { ref: { ...measured(remote, { ...reference, data }), ...reference }, data }
}

export const attachmentsFacade = {
  imageLimits: { get: (remote: Remote): unknown => remote.limits() },
  validateImage: async (remote: Remote, input: ImageInput): Promise<void> => void measured(remote, input),
  saveImage,
  saveImages: (remote: Remote, inputs: ImageInput[]): Promise<ImageReference[]> =>
    Promise.all(inputs.map((input) => saveImage(remote, input))),
  readImage,
  /** Cordon does not scale images, so one that does not fit the policy is refused. */
  async readImageRequest(
    remote: Remote,
    reference: ImageReference,
    { maxPixels, maxBytes }: { maxPixels: number; maxBytes: number },
  ): Promise<object> {
    const { ref: attachment, data } = await readImage(remote, reference)
    const { attachmentId: variantId, mediaType, bytes, width, height } = attachment
    if (width * height > maxPixels || bytes > maxBytes) {
      const problem = `attachments.readImageRequest cannot shrink an image to ${maxPixels} pixels and ${maxBytes} bytes`
      throw new HarnessError(problem, 'ATTACHMENT_PROJECTION_UNSUPPORTED')
    }
    const colours = { depth: 'uchar', space: 'srgb', hasAlpha: mediaType !== 'image/jpeg' }
    return { variantId, attachment, data, mediaType, bytes, width, height, ...colours }
  },
}
