import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { encodeFrames, FrameDecoder, frameWriter, type Frame } from './frames.ts'

const seeded = { seed: 11, numRuns: 1000 }
const number = fc.integer({ min: 0, max: 2 ** 32 - 1 })
const frames = fc.array(
  fc.record({ kind: fc.constantFrom(0, 1, 2), cell: number, channel: number, text: fc.string({ unit: 'binary' }) }),
  { maxLength: 6 },
)
const cuts = fc.array(fc.nat(40), { maxLength: 40 })

/** The frames that came out, and the error that ended it, if one did. */
function decode(bytes: Buffer, sizes: number[], maxBytes?: number) {
  const decoder = new FrameDecoder(maxBytes)
  const decoded: Frame[] = []
  let offset = 0
  try {
    for (const size of [...sizes, bytes.length]) decoded.push(...decoder.push(bytes.subarray(offset, (offset += size))))
  } catch (error) {
    return { decoded, error }
  }
  return { decoded }
}

test('frames come out as they went in, however the stream is cut', () => {
  fc.assert(
    fc.property(
      frames,
      cuts,
      (sent, sizes) => void expect(decode(encodeFrames(sent), sizes)).toEqual({ decoded: sent }),
    ),
    seeded,
  )
})

test('a stream that stops short gives its whole frames and no part of the next', () => {
  const property = fc.property(frames, cuts, fc.nat(300), (sent, sizes, length) => {
    const whole = sent.filter((_, index) => encodeFrames(sent.slice(0, index + 1)).length <= length)
    expect(decode(encodeFrames(sent).subarray(0, length), sizes)).toEqual({ decoded: whole })
  })
  fc.assert(property, seeded)
})

test('damaged bytes give frames within the limit or a RangeError, and the same verdict however they are cut', () => {
  const verdicts = new Set<boolean>()
  const property = fc.property(
    frames,
    cuts,
    fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 }),
    (sent, sizes, damage) => {
      const bytes = encodeFrames(sent)
      for (const [at, value] of damage) bytes[at % bytes.length] = value
      const { decoded, error } = decode(bytes, sizes, 30)
      verdicts.add(error === undefined)
      if (error) expect(error).toBeInstanceOf(RangeError)
      for (const { kind, text } of decoded) expect(kind <= 2 && text.length <= 30).toBe(true)
      const atOnce = decode(bytes, [], 30)
      expect(atOnce.error).toEqual(error)
      if (!error) expect(atOnce.decoded).toEqual(decoded)
    },
  )
  fc.assert(property, seeded)
  expect(verdicts.size).toBe(2)
})

test('a frame over the limit is refused from its header alone', () => {
  const bytes = (text: string) => encodeFrames([{ kind: 0, cell: 1, channel: 1, text }])
  expect(new FrameDecoder(4).push(bytes('éé'))).toHaveLength(1)
  expect(() => new FrameDecoder(4).push(bytes('ééa').subarray(0, 13))).toThrow('frameBytes (4)')
})

test('the frames of one turn are one write', async () => {
  const writes: Buffer[] = []
  const send = frameWriter((bytes) => writes.push(bytes))
  const sent = ['a', 'b'].map((text): Frame => ({ kind: 0, cell: 1, channel: 0, text }))
  sent.forEach(send)
  await new Promise(setImmediate)
  expect(writes).toEqual([encodeFrames(sent)])
})
