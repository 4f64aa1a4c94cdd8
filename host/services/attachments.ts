import { Service, type Context } from '../../kernel/index.ts'
import type { ImageLimits } from '../../sdk/contracts/attachments.ts'

/** Images are measured and kept in the cell that handles them. This only says what a message may carry. */
export class Attachments extends Service {
  constructor(ctx: Context) {
    super(ctx, 'attachments')
  }

  limits(): ImageLimits {
    return {
      maxImageBytes: 5 * 2 ** 20,
      maxImagesPerMessage: 20,
      maxMessageImageBytes: 20 * 2 ** 20,
      maxImagePixels: 8192 ** 2,
      maxImageDimension: 8192,
      mediaTypes: ['image/png', 'image/jpeg', 'image/webp', 'image/gif'],
    }
  }
}
