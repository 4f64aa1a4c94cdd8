// Loaded into npm before it starts. A package can name any URL, as a dependency or in a lockfile, and npm would request
// it from the user's machine. Few versions of npm have a setting against that, so its one way to the network is wrapped:
// it may ask the user's registries about packages, and fetch the tarballs that they hold or list.
import { createRequire } from 'node:module'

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
