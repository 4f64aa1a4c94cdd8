// The courier: runs beside a sandbox on another machine, out of its commands' reach, and carries files in and out of
// the volume that they share. It decides nothing, and the supervisor trusts nothing that it says.
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { receive, send, signalsFolder, silenceMs, volume } from './messages.ts'
import type { Request } from './messages.ts'
import { linkTarget, readContent, Surveyor } from './tree.ts'
import type { Stamp } from './tree.ts'

const signals = join(process.argv[2] ?? volume, signalsFolder)
const surveyor = new Surveyor()
const reply = (message: unknown): Promise<void> => send(process.stdout, message)
const remove = (path: string): void => fs.rmSync(path, { recursive: true, force: true })
const stopSandbox = (): void => fs.writeFileSync(join(signals, 'stop'), '')

function make(path: string, stamp: Stamp): void {
  const entry = fs.lstatSync(path, { throwIfNoEntry: false })
  const target = linkTarget(stamp)
  if (stamp === 'folder' && entry?.isDirectory()) return
  // A file is emptied in place, since it may be a mount of its own.
  if (stamp === 'file' && entry?.isFile()) fs.chmodSync(path, 0o644)
  else remove(path)
  fs.mkdirSync(stamp === 'folder' ? path : dirname(path), { recursive: true })
  if (target) fs.symlinkSync(target, path)
  else if (stamp === 'file') fs.writeFileSync(path, '')
}

let failure: string | null = null

async function serve(request: Request): Promise<void> {
  switch (request.do) {
    case 'make':
      return make(request.path, request.stamp)
    case 'append':
      return fs.appendFileSync(request.path, request.data, 'base64')
    case 'allowRunning':
      return fs.chmodSync(request.path, 0o755)
    case 'remove':
      return remove(request.path)
    case 'stop':
      return stopSandbox()
    case 'leave':
      return process.exit()
    case 'stay':
      return
    case 'list':
      // A tree that cannot be listed must not look empty.
      for (const entry of await surveyor.list(request.tree).catch((error: Error) => [error.message])) await reply(entry)
      return reply(null)
    case 'read':
      for (const path of request.paths) {
        const stamp = await readContent(path, (chunk) => reply(chunk.toString('base64'))).catch(() => 'unreadable')
        await reply({ stamp })
      }
      return
    case 'confirm':
      await reply(failure)
      failure = null
  }
}

function abandon(): void {
  stopSandbox()
  process.exit(1)
}

async function main(): Promise<void> {
  fs.mkdirSync(signals, { recursive: true })
  process.stdout.on('error', abandon)
  const silence = setTimeout(abandon, silenceMs)
  for await (const request of receive(process.stdin)) {
    silence.refresh()
    await serve(request as Request).catch((error: Error) => (failure ??= error.message))
  }
}

void main().finally(abandon)
