// Proves a backend by running a program in it. The program only reports what it could do; the verdict is made here.
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readlinkSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { entryAt, mayAccess, textOf } from './files.ts'
import { atHostPath } from './runtime.ts'
import type { BackendOptions, Mount, SandboxBackend } from './types.ts'

const deadlineMs = 60_000

const program = `(async () => {
  const { workspace, marker, canary, readOnly, port, supervisor } = JSON.parse(await require('stream/consumers').text(process.stdin))
  const can = (action) => { try { return action() ?? true } catch { return false } }
  const reaches = (socket) => new Promise((resolve) => socket.on('connect', () => resolve(true)).on('error', () => resolve(false)))
  const report = {
    uid: process.getuid(),
    listed: can(() => void fs.readdirSync(workspace)),
    marker: can(() => fs.readFileSync(marker, 'utf8')),
    wrote: can(() => fs.writeFileSync(marker + '.reply', 'reply')),
    canary: can(() => void fs.readFileSync(canary)),
    wroteReadOnly: can(() => fs.writeFileSync(readOnly + '/file', '')),
    listener: await reaches(net.connect(port, '127.0.0.1')),
    signalled: supervisor && can(() => process.kill(supervisor, 0)),
    inspected: supervisor && can(() => void fs.readFileSync('/proc/' + supervisor + '/environ')),
    pidNamespace: can(() => fs.readlinkSync('/proc/self/ns/pid')),
  }
  process.stdout.write(JSON.stringify(report), () => process.exit())
})()`

type Report = Record<string, unknown>

async function runProgram(backend: SandboxBackend, mounts: Mount[], question: object): Promise<Report> {
  const confined = await backend.start({
    label: 'probe',
    nodeArgs: ['-e', program],
    cwd: '/',
    env: {},
    mounts,
    limits: { memoryMb: 256, cpus: 2, processes: 64 },
    toolchains: false,
  })
  const deadline = setTimeout(() => void confined.kill(), deadlineMs)
  confined.input.end(JSON.stringify(question))
  const [answer, exit] = await Promise.all([text(confined.output).catch(() => ''), confined.exited])
  clearTimeout(deadline)
  if (exit.code !== 0) throw new Error(exit.stderr || `the probe ended with ${exit.signal ?? `status ${exit.code}`}`)
  return JSON.parse(answer) as Report
}

/** Throws, saying what is wrong, unless the backend can use the workspace and keeps the host out of reach. */
export async function probe(backend: SandboxBackend, options: BackendOptions): Promise<void> {
  const { home } = options
  mkdirSync(join(home, 'sandbox'), { recursive: true, mode: 0o700 })
  const scratch = mkdtempSync(join(home, 'sandbox', 'probe-'))
  const [canary, readOnly, spare] = [join(scratch, 'canary'), join(scratch, 'read-only'), join(scratch, 'spare')]
  // Copying the real workspace would take time and prove no more.
  const workspace = backend.copiesFiles ? spare : options.workspace
  // The marker goes where `git status` does not look, and outside the workspace if the user cannot write there.
  const folders = [join(workspace, '.git'), workspace]
  const folder = folders.find((path) => entryAt(path)?.isDirectory() && mayAccess(path, 'W_OK')) ?? spare
  const token = randomBytes(8).toString('hex')
  const marker = join(folder, `.cordon-probe-${token}`)
  const listener = createServer((socket) => socket.destroy())
  try {
    for (const path of [readOnly, spare]) mkdirSync(path)
    writeFileSync(canary, token)
    writeFileSync(marker, token, { flag: 'wx' })
    await once(listener.listen(0, '127.0.0.1'), 'listening')
    const { port } = listener.address() as AddressInfo
    const mounts = [atHostPath(workspace, true), atHostPath(spare, true), atHostPath(readOnly)]
    const supervisor = backend.hasNoNamespaces && process.pid
    const report = await runProgram(backend, mounts, { workspace, marker, canary, readOnly, port, supervisor })

    const promises = backend.guarantees
    const user = `uid ${String(report.uid)} in the sandbox`
    const ownNamespace = process.platform === 'linux' ? readlinkSync('/proc/self/ns/pid') : undefined
    const seesHost = supervisor ? report.signalled || report.inspected : report.pidNamespace === ownNamespace
    const faults: [found: unknown, message: string][] = [
      [!report.listed, `${user} cannot read ${workspace}`],
      [report.marker !== token, `a marker file written in ${folder} is not there in the sandbox`],
      [!report.wrote || textOf(`${marker}.reply`) !== 'reply', `${user} cannot write to ${folder}`],
      [entryAt(`${marker}.reply`)?.uid !== entryAt(marker)?.uid, `files written by ${user} do not belong to you`],
      [promises.includes('files') && report.canary, 'the sandbox can read files outside its mounts'],
      [promises.includes('files') && report.wroteReadOnly, 'the sandbox can write to a read-only mount'],
      [promises.includes('network') && report.listener, "the sandbox can reach the host's network"],
      [promises.includes('processes') && seesHost, "the sandbox sees the host's processes"],
    ]
    const fault = faults.find(([found]) => found)
    if (fault) throw new Error(fault[1])
  } finally {
    listener.close()
    for (const path of [marker, `${marker}.reply`, scratch]) rmSync(path, { recursive: true, force: true })
  }
}
