// A network for a sandbox that has no namespace. Invariant: every socket in it was made here, is TCP and is tied to the
// loopback device, and is connected only here, to a listener that was also made here. The sandbox's own call is never
// let through, so changing its arguments after they were checked gains nothing.
import { closeSync, fstatSync, openSync, readlinkSync, readSync } from 'node:fs'
import { textOf } from '../files.ts'
import { calls, errno, flags, libc, net, struct } from './libc.ts'

const requests = { receive: 0xc0502100, reply: 0xc0182101, addDescriptor: 0x40182103 }
const adding = { atNumber: 1, asReply: 2 }
const addressBytes: Record<number, number> = { [net.inet]: 16, [net.inet6]: 28 }

interface Call {
  id: bigint
  pid: number
  args: [bigint, bigint, bigint]
}

const asInt = (argument: bigint): number => Number(BigInt.asIntN(32, argument))

export class SocketBroker {
  readonly #listener: number
  /** The inodes of the sockets that the sandbox may listen on. */
  readonly #issued = new Set<number>()

  constructor(listener: number) {
    this.#listener = listener
  }

  /** Answers the call that is waiting. */
  serve(): void {
    const notice = Buffer.alloc(80)
    if (libc.ioctl(this.#listener, requests.receive, notice) < 0) return // Its thread was interrupted.
    const args = [32, 40, 48].map((offset) => notice.readBigUInt64LE(offset)) as Call['args']
    const call = { id: notice.readBigUInt64LE(0), pid: notice.readUInt32LE(8), args }
    let result: number | undefined
    try {
      result = notice.readInt32LE(16) === calls.socket ? this.#socket(call) : this.#connect(call)
    } catch {
      result = -errno.EACCES // The caller has gone, or its descriptor or address cannot be read.
    }
    if (result !== undefined) libc.ioctl(this.#listener, requests.reply, struct(call.id, 0n, result, 0))
  }

  /** Gives nothing when the new descriptor has gone as the reply. */
  #socket({ id, args }: Call): number | undefined {
    const [family, type, protocol] = args.map(asInt) as [number, number, number]
    const isTcp = (type & net.typeMask) === net.stream && (protocol === 0 || protocol === net.tcp)
    if (!addressBytes[family] || !isTcp) return -errno.EACCES
    const given = withSocket(family, type & flags.nonBlocking, (socket) => {
      this.#issued.add(fstatSync(socket).ino)
      return this.#give(id, socket, adding.asReply, 0, type)
    })
    return given < 0 ? given : undefined
  }

  /** A connected socket takes the place of the caller's, so options that were set before the call are lost. */
  #connect({ id, pid, args: [number, pointer] }: Call): number {
    const descriptor = asInt(number)
    const inode = /^socket:\[(\d+)\]$/.exec(readlinkSync(`/proc/${pid}/fd/${descriptor}`))?.[1]
    const modes = parseInt(/^flags:\s*(\d+)/m.exec(textOf(`/proc/${pid}/fdinfo/${descriptor}`)!)![1]!, 8)
    // Some programs call again to learn how a connection went.
    if (!this.#issued.has(Number(inode))) return -errno.EISCONN
    const address = memoryOf(pid, pointer)
    const family = address.readUInt16LE(0)
    if (!addressBytes[family]) return -errno.EAFNOSUPPORT
    if (!isLoopback(family, address)) return -errno.ENETUNREACH
    const listeners = listenersOn(address.readUInt16BE(2))
    if (listeners.length === 0 || !listeners.every((listener) => this.#issued.has(listener))) return -errno.ECONNREFUSED

    // Never blocking here: a listener that accepts nothing must not stop the warden.
    return withSocket(family, flags.nonBlocking, (socket) => {
      const started = libc.connect(socket, address, addressBytes[family]!)
      if (started < 0 && started !== -errno.EINPROGRESS) return started
      // Loopback has answered by now, unless the listener's queue is full.
      const outcome = libc.connect(socket, address, addressBytes[family]!)
      if (outcome < 0 && outcome !== -errno.EALREADY && outcome !== -errno.EISCONN) return outcome
      const setFlags = 4
      libc.fcntl(socket, setFlags, modes & flags.nonBlocking)
      const given = this.#give(id, socket, adding.atNumber, descriptor, modes)
      if (given < 0) return given
      this.#issued.delete(Number(inode))
      return modes & flags.nonBlocking ? -errno.EINPROGRESS : 0
    })
  }

  #give(id: bigint, socket: number, how: number, number: number, modes: number): number {
    return libc.ioctl(
      this.#listener,
      requests.addDescriptor,
      struct(id, how, socket, number, modes & flags.closeOnExec),
    )
  }
}

/** Without a capability, a socket that is tied to a device cannot be untied. */
function withSocket(family: number, modes: number, use: (socket: number) => number): number {
  const socket = libc.socket(family, net.stream | modes, 0)
  if (socket < 0) return socket
  const [socketLevel, bindToDevice] = [1, 25]
  try {
    return libc.setsockopt(socket, socketLevel, bindToDevice, Buffer.from('lo\0'), 3) || use(socket)
  } finally {
    libc.close(socket)
  }
}

function memoryOf(pid: number, position: bigint): Buffer {
  const bytes = Buffer.alloc(addressBytes[net.inet6]!)
  const memory = openSync(`/proc/${pid}/mem`, 'r')
  try {
    readSync(memory, bytes, { position })
    return bytes
  } finally {
    closeSync(memory)
  }
}

/**
 * The unspecified address counts, since a connection to it goes to loopback. The rest of 127.0.0.0/8 does not: a
 * firewall may redirect it past the listener that was checked, as Docker's does to its name server.
 */
function isLoopback(family: number, address: Buffer): boolean {
  if (family === net.inet) return /^(7f000001|0+)$/.test(address.toString('hex', 4, 8))
  return /^(0+1?|0{20}ffff7f000001)$/.test(address.toString('hex', 8, 24))
}

/** The inodes of all the sockets that listen on this port. */
function listenersOn(port: number): number[] {
  const rows = `${textOf('/proc/net/tcp')}${textOf('/proc/net/tcp6') ?? ''}`.split('\n')
  return rows.flatMap((row) => {
    const [, local = '', , state, , , , , , inode] = row.trim().split(/\s+/)
    return state === '0A' && parseInt(local.split(':')[1]!, 16) === port ? [Number(inode)] : []
  })
}
