// What the file launcher leaves open: capabilities, signals and the network. Each restriction here binds the calling
// thread and the processes that it starts, and no other thread.
import { closeSync, openSync } from 'node:fs'
import { addressOf, calls, errno, libc, must, net, struct } from './libc.ts'

/** The first that can keep signals inside, in Linux 6.12. */
const landlockVersion = 6
const newListener = 8

type Instruction = [code: number, ifTrue: number, ifFalse: number, operand: number]

const load = (offset: number): Instruction => [0x20, 0, 0, offset]
const loadArgument = (index: number): Instruction => load(16 + 8 * index)
const mask = (bits: number): Instruction => [0x54, 0, 0, bits]
const verdict = (action: number): Instruction => [0x06, 0, 0, action]
const allow = verdict(0x7fff0000)
const askWarden = verdict(0x7fc00000)
const refuse = (error: number): Instruction => verdict(0x50000 | error)
/** `body` must end with a verdict. */
const when = (test: number, operand: number, body: Instruction[]): Instruction[] => [
  [test, 0, body.length, operand],
  ...body,
]
const ifEqual = (value: number, ...body: Instruction[]): Instruction[] => when(0x15, value, body)
const unlessEqual = (value: number, verdict: Instruction): Instruction[] => [[0x15, 1, 0, value], verdict]
const ifAnyBit = (bits: number, ...body: Instruction[]): Instruction[] => when(0x45, bits, body)

function filter(): Instruction[] {
  const denied = refuse(errno.EACCES)
  const absent = refuse(errno.ENOSYS)
  // With MSG_FASTOPEN, sending connects.
  const sending = (call: number, flags: number): Instruction[] =>
    ifEqual(call, loadArgument(flags), ...ifAnyBit(0x20000000, denied), allow)
  const ofThisArchitecture = [
    load(0),
    ...ifAnyBit(0x40000000, absent), // The x32 ABI, which numbers its calls anew.
    ...ifEqual(
      calls.socket,
      loadArgument(0),
      // Routing's netlink, from which libc lists the network devices.
      ...ifEqual(net.netlink, loadArgument(2), ...ifEqual(0, allow), denied),
      askWarden,
    ),
    ...ifEqual(calls.connect, askWarden),
    // One of a pair for datagrams could still send to any socket's path.
    ...ifEqual(
      calls.socketpair,
      loadArgument(0),
      ...unlessEqual(net.unix, denied),
      loadArgument(1),
      mask(net.typeMask),
      ...ifEqual(net.stream, allow),
      ...ifEqual(net.packets, allow),
      denied,
    ),
    ...sending(calls.sendto, 3),
    ...sending(calls.sendmsg, 2),
    ...sending(calls.sendmmsg, 3),
    // The supervisor has the same user, so its limits could be lowered.
    ...ifEqual(calls.prlimit, loadArgument(0), ...ifEqual(0, allow), denied),
    // Without a namespace they belong to the user, so they would join sandboxes to each other and to programs outside.
    ...calls.sharedObjects.flatMap((call) => ifEqual(call, denied)),
    // If the warden died, a listener of the sandbox's own could answer in its place.
    ...ifEqual(calls.seccomp, loadArgument(1), ...ifAnyBit(newListener, denied), allow),
    // A ring makes sockets without these calls, and keyrings belong to the user.
    ...[calls.ioUringSetup, calls.addKey, calls.requestKey, calls.keyctl].flatMap((call) => ifEqual(call, absent)),
    allow,
  ]
  return [load(4), ...ifEqual(calls.audit, ...ofThisArchitecture), absent]
}

function enterLandlockDomain(): void {
  const version = must(libc.syscall(calls.landlockCreate, 0, 0, 1), 'use Landlock')
  if (version < landlockVersion)
    throw new Error(`this kernel has Landlock ${version}, and ${landlockVersion} is needed`)
  const [moveFiles, connectTcp, signalsAndAbstractSockets] = [1n << 13n, 2n, 3n]
  const handled = struct(moveFiles, connectTcp, signalsAndAbstractSockets)
  const ruleset = must(libc.syscall(calls.landlockCreate, handled, handled.length, 0), 'make a Landlock ruleset')
  // Any ruleset that does not allow moves between folders forbids them. The launcher's says where they may happen.
  const root = openSync('/', 'r')
  must(libc.syscall(calls.landlockAddRule, ruleset, 1, struct(moveFiles, root), 0), 'add a Landlock rule')
  must(libc.syscall(calls.landlockRestrict, ruleset, 0), 'enter a Landlock domain')
  closeSync(root)
  libc.close(ruleset)
}

/** Gives the descriptor on which the kernel then asks about each `socket` and `connect`. */
export function restrictThisThread(): number {
  const [noNewPrivileges, capabilitiesVersion, setFilter] = [38, 0x20080522, 1]
  must(libc.prctl(noNewPrivileges, 1), 'give up new privileges')
  must(libc.capset(struct(capabilitiesVersion, 0), struct(0n, 0n, 0n)), 'drop capabilities')
  enterLandlockDomain()
  const instructions = filter()
  const code = struct(
    ...instructions.flatMap(([op, ifTrue, ifFalse, operand]) => [op | (ifTrue << 16) | (ifFalse << 24), operand]),
  )
  const program = struct(BigInt(instructions.length), addressOf(code))
  // `code` is passed only so that it lives until the kernel has read it.
  return must(libc.syscall(calls.seccomp, setFilter, newListener, program, code), 'install a seccomp filter')
}
