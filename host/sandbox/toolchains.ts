// Which host folders a sandbox without an image sees. Everything is picked by name, because tools keep credentials
// next to their code (~/.cargo/credentials.toml, a prefix's etc/npmrc), and root can read all of /etc.
import { existsSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { entriesOf, entryAt, isWithin, realPath } from './files.ts'
import { pathFolders } from './runtime.ts'

const systemRoots = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/nix/store']

const systemSettings = `
  alternatives ld.so.cache localtime os-release debian_version protocols services mime.types terminfo fonts
  ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates pki/ca-trust pki/tls/certs pki/tls/cert.pem crypto-policies
  maven/m2.conf maven/logging`
const languageSettings = /^(java|python3|perl$|php$|R$)/

const codeFolders = /^(s?bin|lib(64|exec)?|include|share|ssl|boot|shims|versions?|installs|plugins|\w+env\.(d|cfg))$/

/** More parts of an installation, for the kinds that a marker file identifies. */
const partsByMarker: Record<string, RegExp> = {
  'go.env': /^(go\.env|VERSION|api|pkg|src)$/,
  release: /^(release|conf|jmods)$/,
  'conda-meta': /^(conda-meta|condabin|.*-conda-linux-gnu)$/,
}

export function systemPaths(): string[] {
  const languages = entriesOf('/etc').filter((entry) => languageSettings.test(entry.name))
  const settings = [...systemSettings.trim().split(/\s+/), ...languages.map((entry) => entry.name)]
  return [...systemRoots, ...settings.map((name) => `/etc/${name}`)].filter((path) => existsSync(path))
}

const isProgramFolder = (folder: string): boolean => /^(s?bin|condabin|shims)$/.test(basename(folder))

/** The folders that programs in `bin` need. In the home and ~/.local, the neighbours are the user's own files. */
function installation(bin: string, userHome: string): string[] {
  const prefix = dirname(bin)
  if (!isProgramFolder(bin) || prefix === userHome || prefix === '/') return [bin]
  if (prefix === join(userHome, '.local')) return [bin, join(prefix, 'lib')]
  const names = entriesOf(prefix).map((entry) => entry.name)
  const wanted = [
    codeFolders,
    ...names.flatMap((name) => (Object.hasOwn(partsByMarker, name) ? partsByMarker[name]! : [])),
  ]
  return [bin, ...names.filter((name) => wanted.some((part) => part.test(name))).map((name) => join(prefix, name))]
}

/** Installers such as pipx and uv put a link in ~/.local/bin and the program elsewhere. */
function linkedProgramFolders(bin: string): string[] {
  return entriesOf(bin)
    .filter((entry) => entry.isSymbolicLink())
    .map((entry) => dirname(realPath(join(bin, entry.name))))
    .filter(isProgramFolder)
}

export interface Toolchains {
  path: string[]
  folders: string[]
  env: Record<string, string>
}

export interface ToolchainOptions {
  path: string | undefined
  /** Folders that the sandbox sees already. It may have written them, so no link in them leads to a mount. */
  mounted: string[]
  userHome: string
  cordonHome: string
  rustupHome?: string
}

export function findToolchains({ path, mounted, userHome, cordonHome, rustupHome }: ToolchainOptions): Toolchains {
  const visible = (folder: string): boolean => [...systemRoots, ...mounted].some((root) => isWithin(folder, root))
  const mayShow = (folder: string): boolean =>
    !visible(folder) &&
    entryAt(folder)?.isSymbolicLink() === false &&
    ![userHome, cordonHome, '/tmp', ...mounted].some((kept) => isWithin(kept, folder)) &&
    !isWithin(folder, cordonHome)

  const found: Toolchains = { path: [], folders: [], env: {} }
  for (const entry of new Set(pathFolders(path))) {
    if (visible(entry)) {
      found.path.push(entry)
      continue
    }
    const bin = realPath(entry)
    if (!visible(bin) && (!mayShow(bin) || (bin !== entry && !isProgramFolder(bin)))) continue
    found.path.push(bin)
    const linked = bin === join(userHome, '.local/bin') ? linkedProgramFolders(bin) : []
    found.folders.push(...[bin, ...linked].flatMap((folder) => installation(folder, userHome)))
    if (existsSync(join(bin, 'rustup'))) {
      found.env.RUSTUP_HOME = realPath(rustupHome ?? join(userHome, '.rustup'))
      found.folders.push(found.env.RUSTUP_HOME)
    }
  }
  return { ...found, folders: [...new Set(found.folders)].filter(mayShow) }
}
