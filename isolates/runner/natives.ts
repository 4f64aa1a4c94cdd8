// What an isolate borrows from the runner's Node. Any plugin can call these with any arguments, so each function is
// pure, checks its input, does work linear in it, and returns plain values that share no memory with the runner.
import { fileURLToPath, pathToFileURL } from 'node:url'
import { fixedLimits } from '../../sdk/limits.ts'

export const nativeLimits = fixedLimits.native

const writableUrlParts = [
  'protocol',
  'username',
  'password',
  'host',
  'hostname',
  'port',
  'pathname',
  'search',
  'hash',
] as const

export type UrlParts = Record<(typeof writableUrlParts)[number] | 'href' | 'origin', string>

function text(value: unknown, limit: number): string {
  if (typeof value !== 'string') throw new TypeError('Expected a string')
  if (value.length > limit) throw new RangeError(`The text is longer than the limit of ${limit} characters`)
  return value
}

function bytes(value: unknown): Uint8Array {
  if (!(value instanceof Uint8Array)) throw new TypeError('Expected a Uint8Array')
  const limit = nativeLimits.dataLength
  if (value.length > limit) throw new RangeError(`The data is longer than the limit of ${limit} bytes`)
  return value
}

const dataText = (value: unknown): string => text(value, nativeLimits.dataLength)
const urlText = (value: unknown): string => text(value, nativeLimits.urlLength)
const nameText = (value: unknown): string => text(value, nativeLimits.nameLength)

/** A Buffer can be a window on a pool that holds other cells' data, and a copy into an isolate takes the whole pool. */
const unpooled = (buffer: Uint8Array): Uint8Array<ArrayBuffer> => new Uint8Array(buffer)

function partsOf(url: URL): UrlParts {
  return Object.fromEntries(
    [...writableUrlParts, 'href' as const, 'origin' as const].map((part) => [part, url[part]]),
  ) as UrlParts
}

/** Loading it is a tenth of a runner's start, and most plugins need none of it. */
const nodeCrypto = (): typeof import('node:crypto') => process.getBuiltinModule('node:crypto')

const natives = {
  /** Coarse, so that it makes a poor stopwatch for timing other cells. */
  now: () => Math.floor(performance.now() * 10) / 10,
  platform: () => process.platform,

  parseUrl(input: unknown, base?: unknown) {
    const url = URL.parse(urlText(input), base === undefined ? undefined : urlText(base))
    return url && partsOf(url)
  },
  changeUrl(href: unknown, part: unknown, value: unknown) {
    const writable = writableUrlParts.find((candidate) => candidate === part)
    if (!writable) throw new TypeError('Expected the name of a part of a URL')
    const url = new URL(urlText(href))
    url[writable] = urlText(value)
    return partsOf(url)
  },
  parseQuery: (query: unknown) => [...new URLSearchParams(urlText(query))],
  fileUrlToPath: (href: unknown) => fileURLToPath(urlText(href)),
  // The leading slash keeps the runner's own working folder out of the answer.
  pathToFileUrl: (path: unknown) => pathToFileURL(`/${urlText(path)}`).href,

  encodeText: (value: unknown) => new TextEncoder().encode(dataText(value)),
  encodingOf: (label: unknown) => new TextDecoder(nameText(label)).encoding,
  decodeText: (data: unknown, label: unknown, fatal: unknown, ignoreBOM: unknown) =>
    new TextDecoder(nameText(label), { fatal: fatal === true, ignoreBOM: ignoreBOM === true }).decode(bytes(data)),
  toBase64: (data: unknown) => Buffer.from(bytes(data)).toString('base64'),
  atob: (value: unknown) => unlessInvalid(atob, dataText(value)),
  btoa: (value: unknown) => unlessInvalid(btoa, dataText(value)),

  hash: (algorithm: unknown, data: unknown) =>
    unpooled(nodeCrypto().createHash(nameText(algorithm)).update(bytes(data)).digest()),
  hmac: (algorithm: unknown, key: unknown, data: unknown) =>
    unpooled(nodeCrypto().createHmac(nameText(algorithm), bytes(key)).update(bytes(data)).digest()),
  randomUUID: () => nodeCrypto().randomUUID(),
  randomBytes(length: unknown) {
    if (typeof length !== 'number' || !Number.isInteger(length) || length < 0 || length > nativeLimits.randomBytes) {
      throw new RangeError(`Ask for 0 to ${nativeLimits.randomBytes} random bytes at a time`)
    }
    return nodeCrypto().randomFillSync(new Uint8Array(length))
  },
}

/** A DOMException cannot be copied into an isolate, which makes its own on seeing null. */
function unlessInvalid(convert: (value: string) => string, value: string): string | null {
  try {
    return convert(value)
  } catch {
    return null
  }
}

export type Natives = typeof natives

export function callNative(name: unknown, args: unknown): unknown {
  if (typeof name !== 'string' || !Object.hasOwn(natives, name)) throw new TypeError('No such native function')
  if (!Array.isArray(args)) throw new TypeError('Expected a list of arguments')
  return Reflect.apply(natives[name as keyof Natives], undefined, args)
}
