// Commands change files behind a server's back, and its own watching is late or absent. So before each question the
// workspace is compared with how it last was, and the server is told the difference.
import { execFile } from 'node:child_process'
import { readFileSync, statSync } from 'node:fs'
import { extname, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { FileChangeType, type FileEvent } from 'vscode-languageserver-protocol'
import { HarnessError } from '../../sdk/index.ts'

const maxSourceBytes = 4 * 1024 * 1024
const maxOpen = 50
const maxCompared = 20_000
const projectFiles = '{tsconfig*.json,jsconfig.json,pyrightconfig.json,pyproject.toml}'

export const uriOf = (file: string): string => pathToFileURL(file).href

export function readSource(file: string): string {
  const stats = statSync(file, { throwIfNoEntry: false })
  if (stats?.isFile() && stats.size <= maxSourceBytes) return readFileSync(file, 'utf8').replace(/^\ufeff/, '')
  const problem = !stats ? 'does not exist' : stats.isFile() ? 'is larger than 4 MB' : 'is not a regular file'
  throw new HarnessError(`${file} ${problem}.`, 'LSP_BAD_SOURCE')
}

export function sourceIfReadable(file: string): string | undefined {
  try {
    return readSource(file)
  } catch {
    return undefined
  }
}

export class Documents {
  readonly #languages: Record<string, string>
  readonly #notify: (method: string, params: object) => void
  /** The text that the server has of each open file, the least recently used first. */
  readonly #open = new Map<string, string>()
  #stamps: Map<string, string> | undefined
  #version = 0

  constructor(languages: Record<string, string>, notify: (method: string, params: object) => void) {
    this.#languages = languages
    this.#notify = notify
  }

  /** Brings the server up to date with the workspace, and leaves `file` open. */
  async refresh(file: string, text: string): Promise<void> {
    const stamps = await stampFiles(Object.keys(this.#languages))
    const before = this.#stamps ?? stamps
    this.#stamps = stamps
    const changed = [...new Set([...before.keys(), ...stamps.keys()])].filter((it) => before.get(it) !== stamps.get(it))
    const changes = changed.map((each): FileEvent => {
      const { Created, Changed, Deleted } = FileChangeType
      return { uri: uriOf(each), type: !before.has(each) ? Created : stamps.has(each) ? Changed : Deleted }
    })
    if (changes.length > 0) this.#notify('workspace/didChangeWatchedFiles', { changes })
    // A server may take its time over that news, but not over a file that is opened.
    const sources = changed.filter((each) => Object.hasOwn(this.#languages, extname(each))).slice(0, maxOpen)
    for (const other of new Set([...this.#open.keys(), ...sources])) {
      if (other !== file) this.#show(other, sourceIfReadable(other))
    }
    this.#show(file, text)
    for (const oldest of [...this.#open.keys()].slice(0, -maxOpen)) this.#show(oldest, undefined)
  }

  /** Sends an open file again, so that the server checks it again. Gives its new version. */
  resend(file: string): number {
    const textDocument = { uri: uriOf(file), version: ++this.#version }
    this.#notify('textDocument/didChange', { textDocument, contentChanges: [{ text: this.#open.get(file) }] })
    return textDocument.version
  }

  #show(file: string, text: string | undefined): void {
    const known = this.#open.get(file)
    const uri = uriOf(file)
    this.#open.delete(file)
    if (text !== undefined) this.#open.set(file, text)
    if (text === known) return
    if (text === undefined) return this.#notify('textDocument/didClose', { textDocument: { uri } })
    if (known !== undefined) return void this.resend(file)
    const languageId = this.#languages[extname(file)]
    this.#notify('textDocument/didOpen', { textDocument: { uri, languageId, version: ++this.#version, text } })
  }
}

/** The size and time of each source file that no ignore file lists. */
async function stampFiles(extensions: string[]): Promise<Map<string, string>> {
  const names = [...extensions.map((extension) => `*${extension}`), projectFiles]
  const types = [...names.map((name) => `--type-add=source:${name}`), '--type=source']
  const args = ['--no-config', '--files', '--no-require-git', '--null', '--sort=path', '--glob=!node_modules', ...types]
  // It fails when it finds nothing, or cannot read some folder, and what it did list is right all the same.
  const listing = await new Promise<string>((done) =>
    execFile('rg', args, { maxBuffer: 2 ** 23 }, (_, out) => done(out)),
  )
  const stamps = new Map<string, string>()
  for (const path of listing.split('\0').slice(0, -1).slice(0, maxCompared)) {
    const stats = statSync(path, { throwIfNoEntry: false })
    if (stats) stamps.set(resolve(path), `${stats.size} ${stats.ctimeMs}`)
  }
  return stamps
}
