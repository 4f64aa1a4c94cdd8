// The byte stream between the supervisor and a runner: a fixed header, then that many bytes of UTF-8 text. A runner
// routes by the header alone and never parses the text.

/** A cell that sends a `question` is blocked until the `answer` to it arrives. */
export const frameKinds = { message: 0, question: 1, answer: 2 } as const
export type FrameKind = (typeof frameKinds)[keyof typeof frameKinds]

export interface Frame {
  kind: FrameKind
  /** 0 is the runner itself. */
  cell: number
  /** 0 is the cell itself; each mounting of its plugin has another. */
  channel: number
  text: string
}

const headerBytes = 13

export function encodeFrames(frames: readonly Frame[]): Buffer {
  const buffer = Buffer.allocUnsafe(frames.reduce((sum, { text }) => sum + headerBytes + Buffer.byteLength(text), 0))
  let offset = 0
  for (const { kind, cell, channel, text } of frames) {
    const length = buffer.write(text, offset + headerBytes)
    buffer.writeUInt32LE(length, offset)
    buffer.writeUInt32LE(cell, offset + 4)
    buffer.writeUInt32LE(channel, offset + 8)
    buffer[offset + 12] = kind
    offset += headerBytes + length
  }
  return buffer
}

/** Gathers the frames of one turn of the event loop into one write. */
export function frameWriter(write: (bytes: Buffer) => void): (frame: Frame) => void {
  const waiting: Frame[] = []
  const flush = (): void => write(encodeFrames(waiting.splice(0)))
  return (frame) => {
    if (waiting.push(frame) === 1) process.nextTick(flush)
  }
}

export class FrameDecoder {
  readonly #maxBytes: number
  #chunks: Buffer[] = []
  #buffered = 0
  #needed = headerBytes

  constructor(maxBytes: number = Infinity) {
    this.#maxBytes = maxBytes
  }

  /** The frames that this chunk completes. Throws on a bad header, before any of its text is kept. */
  push(chunk: Buffer): Frame[] {
    this.#chunks.push(chunk)
    this.#buffered += chunk.length
    if (this.#buffered < this.#needed) return []
    const bytes = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks)
    const frames: Frame[] = []
    let offset = 0
    for (this.#needed = headerBytes; bytes.length - offset >= headerBytes; this.#needed = headerBytes) {
      const length = bytes.readUInt32LE(offset)
      const kind = bytes[offset + 12]!
      if (length > this.#maxBytes) throw new RangeError(`a message is over the limit frameBytes (${this.#maxBytes})`)
      if (kind > frameKinds.answer) throw new RangeError('a frame is of no known kind')
      this.#needed += length
      if (bytes.length - offset < this.#needed) break
      frames.push({
        kind: kind as FrameKind,
        cell: bytes.readUInt32LE(offset + 4),
        channel: bytes.readUInt32LE(offset + 8),
        text: bytes.toString('utf8', offset + headerBytes, (offset += this.#needed)),
      })
    }
    this.#chunks = offset < bytes.length ? [bytes.subarray(offset)] : []
    this.#buffered = bytes.length - offset
    return frames
  }
}
