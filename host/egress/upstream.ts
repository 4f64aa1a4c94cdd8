import { isIP, type Socket } from 'node:net'
import { unescape } from 'node:querystring'
import { formatHost, parseHostPattern } from '../../policies/index.ts'
import { familyOf, subnetList } from './addresses.ts'

/** The proxy that the user's environment sets for this destination, if any. */
export function upstreamProxy(env: NodeJS.ProcessEnv, host: string, port: number): URL | undefined {
  const setting = (name: string): string | undefined => env[name.toLowerCase()] || env[name]
  const name = port === 80 && setting('HTTP_PROXY') ? 'HTTP_PROXY' : 'HTTPS_PROXY'
  const proxy = setting(name)
  const exemptions = setting('NO_PROXY')?.split(/[\s,]+/) ?? []
  if (!proxy || exemptions.some((entry) => exempts(entry, host, port))) return undefined
  const url = URL.parse(proxy.includes('://') ? proxy : `http://${proxy}`)
  // The value is not quoted, since it may hold a password.
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') throw new Error(`${name} is not an http or https URL`)
  return url
}

function exempts(entry: string, host: string, port: number): boolean {
  const [, network = '', bits] = /^(.+)\/(\d+)$/.exec(entry) ?? []
  if (isIP(network)) {
    return Number(bits) <= (isIP(network) === 4 ? 32 : 128) && subnetList([entry]).check(host, familyOf(host))
  }
  const pattern = parseHostPattern(entry.replace(/^\*?\./, ''))
  if (!pattern || (pattern.port ?? port) !== port) return false
  return pattern.wildcard || host === pattern.host || host.endsWith(`.${pattern.host}`)
}

export async function tunnelThrough(proxy: URL, host: string, port: number, signal: AbortSignal): Promise<Socket> {
  const { request } = await (proxy.protocol === 'https:' ? import('node:https') : import('node:http'))
  const target = formatHost(host, port)
  const headers: Record<string, string> = { host: target }
  if (proxy.username || proxy.password) {
    const login = Buffer.from(unescape(`${proxy.username}:${proxy.password}`))
    headers['proxy-authorization'] = `Basic ${login.toString('base64')}`
  }
  // Without this, TLS would check the proxy's certificate against the Host header.
  const servername = isIP(proxy.hostname.replace(/^\[|\]$/g, '')) ? '' : proxy.hostname
  return new Promise((resolve, reject) => {
    request(proxy.origin, { method: 'CONNECT', path: target, headers, servername, agent: false, signal })
      .on('error', reject)
      .on('connect', ({ statusCode = 0 }, socket, head) => {
        if (statusCode < 200 || statusCode > 299) {
          socket.destroy()
          return reject(new Error(`the proxy ${proxy.host} answered ${statusCode}`))
        }
        socket.allowHalfOpen = true
        if (head.length > 0) socket.unshift(head)
        resolve(socket.on('error', () => {}))
      })
      .end()
  })
}
