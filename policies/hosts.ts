/** Written as `group:npm` wherever a host is. */
export const hostGroups: Readonly<Record<string, readonly string[]>> = {
  npm: ['registry.npmjs.org:443', 'registry.yarnpkg.com:443'],
  pypi: ['pypi.org:443', 'files.pythonhosted.org:443'],
  crates: ['crates.io:443', 'index.crates.io:443', 'static.crates.io:443'],
  go: ['proxy.golang.org:443', 'sum.golang.org:443'],
  maven: ['repo.maven.apache.org:443', 'repo1.maven.org:443', 'plugins.gradle.org:443'],
  rubygems: ['rubygems.org:443', 'index.rubygems.org:443'],
  github: ['github.com:443', 'api.github.com:443', 'codeload.github.com:443', '*.githubusercontent.com:443'],
}

/**
 * The one spelling of a host that rules are matched against and connections are made to: lower case, punycode, no
 * final dot, addresses in standard form and without brackets. Undefined for anything that is not a host.
 */
export function canonicalHost(text: string): string | undefined {
  if (text.length > 255 || /[\s/\\?#@%*]/.test(text)) return undefined
  const bare = /^\[(.*)\]$/.exec(text)?.[1] ?? text
  if (/[[\]]/.test(bare)) return undefined
  const host = URL.parse(`http://${bare.includes(':') ? `[${bare}]` : bare}`)?.hostname.replace(/\.$/, '')
  if (host === undefined) return undefined
  if (!host.startsWith('[')) return /^[\w-]+(\.[\w-]+)*$/.test(host) ? host : undefined
  // An IPv4-mapped address reaches the IPv4 address, so it must meet the same rules.
  const mapped = /^\[::ffff:(\w+):(\w+)\]$/.exec(host)
  if (!mapped) return host.slice(1, -1)
  const groups = mapped.slice(1).map((group) => parseInt(group, 16))
  return groups.flatMap((group) => [group >> 8, group & 255]).join('.')
}

export function isPort(port: number): boolean {
  return Number.isInteger(port) && port >= 1 && port <= 65535
}

export function formatHost(host: string, port: number): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`
}

export interface HostPattern {
  /** Empty for `*`. */
  host: string
  /** Matches the names under `host`, and not `host` itself. */
  wildcard: boolean
  port?: number
}

/** Reads `host`, `*.host`, `*` or an address, each with an optional `:port`. */
export function parseHostPattern(text: string): HostPattern | undefined {
  const [, name = text, digits] = /^(\[.*\]|[^:]*):(\d+)$/.exec(text) ?? []
  const port = digits === undefined ? undefined : Number(digits)
  if (port !== undefined && !isPort(port)) return undefined
  if (name === '*') return { host: '', wildcard: true, port }
  const wildcard = name.startsWith('*.')
  const host = canonicalHost(wildcard ? name.slice(2) : name)
  return host === undefined || (wildcard && isAddress(host)) ? undefined : { host, wildcard, port }
}

export function expandHostGroups(patterns: readonly string[]): string[] {
  return patterns.flatMap((pattern) => {
    const group = pattern.slice('group:'.length)
    return pattern.startsWith('group:') && Object.hasOwn(hostGroups, group) ? hostGroups[group]! : pattern
  })
}

/**
 * `host` is canonical. A wildcard that grants never covers an address or `localhost`: that is what keeps private
 * addresses out of reach until they are named.
 */
export function hostMatches(patterns: readonly string[], host: string, port: number, granting: boolean): boolean {
  return expandHostGroups(patterns).some((text) => {
    const pattern = parseHostPattern(text)
    if (!pattern || (pattern.port ?? port) !== port) return false
    if (!pattern.wildcard) return pattern.host === host
    if (granting && (isAddress(host) || host === 'localhost')) return false
    return pattern.host === '' || host.endsWith(`.${pattern.host}`)
  })
}

function isAddress(host: string): boolean {
  return host.includes(':') || /^[\d.]+$/.test(host)
}
