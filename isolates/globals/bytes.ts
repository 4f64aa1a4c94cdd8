export type ByteSource = ArrayBufferLike | ArrayBufferView

/** Always a copy of exactly these bytes: a view would take its whole buffer along when it leaves the isolate. */
export function joinBytes(sources: readonly ByteSource[]): Uint8Array<ArrayBuffer> {
  const joined = new Uint8Array(sources.reduce((length, source) => length + source.byteLength, 0))
  let offset = 0
  for (const source of sources) {
    joined.set(viewOf(source), offset)
    offset += source.byteLength
  }
  return joined
}

export function viewOf(source: ByteSource): Uint8Array {
  return ArrayBuffer.isView(source)
    ? new Uint8Array(source.buffer, source.byteOffset, source.byteLength)
    : new Uint8Array(source)
}
