// Loaded into npm before it starts. A package can name any URL, as a dependency or in a lockfile, and npm would request
// it from the user's machine. Few versions of npm have a setting against that, so its one way to the network is wrapped:
// it may ask the user's registries about packages, and fetch the tarballs that they hold or list. It can name any path too,
// so npm may take, unpack and change files only in the folder that it works in.
import { createRequire } from 'node:module'
import { isWithin, realPath } from '../sandbox/files.ts'

interface Options extends Record<string, unknown> {
  headers?: Record<string, string>
}

interface Reply {
  json(): Promise<{ versions?: Record<string, { dist?: { tarball?: string } } | null> }>
}

type Fetch = (url: string, options: Options) => Promise<Reply>

// An npm that is built otherwise fails here, before it has done anything.
const load = createRequire(createRequire(process.argv[1]!).resolve('pacote'))
const unguarded: Fetch = load('npm-registry-fetch')
const listed = new Set<string | undefined>()

function isRegistry({ origin }: URL, options: Options): boolean {
  return Object.entries(options).some(
    ([key, value]) => /^(@.+:)?registry$/.test(key) && URL.parse(String(value))?.origin === origin,
  )
}

const guarded: Fetch = async (address, options) => {
  const url = new URL(address)
  if (options.headers?.['pacote-req-type'] === 'packument' && isRegistry(url, options)) {
    const reply = await unguarded(address, options)
    const about = await reply.json()
    for (const version of Object.values(about.versions ?? {})) listed.add(URL.parse(version?.dist?.tarball ?? '')?.href)
    return Object.assign(reply, { json: async () => about })
  }
  const isHeld = isRegistry(url, options) && url.pathname.endsWith('.tgz') && !url.search
  if (isHeld || listed.has(url.href)) return unguarded(address, options)
  throw new Error(`A dependency is at ${address}, outside your registries. Cordon does not fetch it.`)
}

load.cache[load.resolve('npm-registry-fetch')]!.exports = Object.assign(guarded, unguarded)

function assertInside(path: string): void {
  if (isWithin(realPath(path), process.cwd())) return
  throw new Error(`A dependency is a file outside the package: ${path}. Do not trust it.`)
}

const pacote = load('./index.js')
for (const { prototype } of [pacote.FileFetcher, pacote.DirFetcher]) {
  const { tarballStream } = prototype
  prototype.tarballStream = async function (this: { resolved: string }, handler: unknown): Promise<unknown> {
    assertInside(this.resolved)
    return tarballStream.call(this, handler)
  }
}

const { extract } = pacote
pacote.extract = async (spec: unknown, target: string, options: Options): Promise<unknown> => {
  assertInside(target)
  return extract(spec, target, options)
}

// This makes a program of any file that a linked folder's `bin` names.
const fixBin = load('bin-links/lib/fix-bin.js')
load.cache[load.resolve('bin-links/lib/fix-bin.js')]!.exports = async (file: string, mode?: number) => {
  assertInside(file)
  return fixBin(file, mode)
}
