// The system calls that Node does not offer. Only the warden's process loads this.
import { createRequire } from 'node:module'
import { constants } from 'node:os'

const koffi = createRequire(import.meta.url)('koffi') as typeof import('koffi').default
const library = koffi.load('libc.so.6')
const maxArguments = 7

type Argument = number | bigint | Buffer

export const errno = constants.errno

/** Gives the result, or minus the error's number. On both 64-bit ABIs, integers and pointers are passed alike. */
function bind(name: string): (...args: Argument[]) => number {
  const call = library.func(name, 'int', Array<string>(maxArguments).fill('void *'))
  return (...args) => {
    const padded = Array.from({ length: maxArguments }, (_, index) => args[index] ?? 0)
    const result: number = call(
      ...padded.map((arg) => (typeof arg === 'number' ? BigInt.asUintN(64, BigInt(arg)) : arg)),
    )
    return result === -1 ? -koffi.errno() : result
  }
}

const names = 'syscall prctl capset ioctl poll waitpid socket setsockopt connect fcntl close' as const
type Words<Text> = Text extends `${infer First} ${infer Rest}` ? First | Words<Rest> : Text

export const libc = Object.fromEntries(names.split(' ').map((name) => [name, bind(name)])) as Record<
  Words<typeof names>,
  ReturnType<typeof bind>
>

export function must(result: number, action: string): number {
  if (result >= 0) return result
  const code = Object.entries(errno).find(([, number]) => number === -result)?.[0]
  throw new Error(`cannot ${action} (${code})`)
}

/** A C structure of 32-bit numbers and 64-bit bigints, in memory that does not move. It adds no padding. */
export function struct(...fields: (number | bigint)[]): Buffer {
  const bytes = Buffer.allocUnsafeSlow(
    fields.reduce<number>((size, field) => size + (typeof field === 'number' ? 4 : 8), 0),
  )
  let offset = 0
  for (const field of fields) {
    offset =
      typeof field === 'number'
        ? bytes.writeUInt32LE(field >>> 0, offset)
        : bytes.writeBigInt64LE(BigInt.asIntN(64, field), offset)
  }
  return bytes
}

export const addressOf = (bytes: Buffer): bigint => koffi.address(bytes)

const byArchitecture = {
  x64: {
    audit: 0xc000003e,
    socket: 41,
    socketpair: 53,
    connect: 42,
    sendto: 44,
    sendmsg: 46,
    sendmmsg: 307,
    prlimit: 302,
    seccomp: 317,
    addKey: 248,
    requestKey: 249,
    keyctl: 250,
    sharedObjects: [29, 30, 31, 64, 65, 66, 68, 69, 70, 71, 220, 240, 241],
  },
  arm64: {
    audit: 0xc00000b7,
    socket: 198,
    socketpair: 199,
    connect: 203,
    sendto: 206,
    sendmsg: 211,
    sendmmsg: 269,
    prlimit: 261,
    seccomp: 277,
    addKey: 217,
    requestKey: 218,
    keyctl: 219,
    sharedObjects: [180, 181, 186, 187, 188, 189, 190, 191, 192, 193, 194, 195, 196],
  },
}

/**
 * The numbers of system calls, and in `audit` that of the architecture. `sharedObjects` are those that name System V's
 * memory, semaphores and queues, or a POSIX queue.
 */
export const calls = {
  ...byArchitecture[process.arch as keyof typeof byArchitecture],
  ioUringSetup: 425,
  closeRange: 436,
  landlockCreate: 444,
  landlockAddRule: 445,
  landlockRestrict: 446,
}

export const net = { unix: 1, inet: 2, inet6: 10, netlink: 16, stream: 1, packets: 5, tcp: 6, typeMask: 0xf }
export const flags = { nonBlocking: 0o4000, closeOnExec: 0o2000000 }
