// Reads the usual `mcpServers` JSON. It comes only from where a policy could, so an entry is also a grant: of its URL's
// host, of the secrets that it names, and of what its `allow` lists.
import { resolve } from 'node:path'
import type { Rule } from '../../policies/index.ts'
import { fixedLimits } from '../../sdk/limits.ts'
import { mcpServerName, secretsNamedIn, variableReference, type McpServerConfig } from '../../sdk/mcp.ts'
import { checkedLayer } from '../policy/policy-file.ts'
import { suggest } from '../text/nearest.ts'
import { parseYaml, type YamlFile, type YamlPath } from '../text/yaml.ts'
import { mcpPrincipal } from './principal.ts'

export interface McpServer {
  config: McpServerConfig
  rules: Rule[]
}

interface Place {
  workspace: string
  env: NodeJS.ProcessEnv
}

type Fail = (path: YamlPath, message: string) => Error

const ownKeys = ['type', 'command', 'args', 'env', 'cwd', 'url', 'headers', 'toolCallTimeoutMs', 'disabled', 'allow']
/** Other clients' settings, which mean nothing here. */
const foreignKeys = ['autoApprove', 'alwaysAllow', 'description', 'timeout', 'trust']
const transports = new Map<unknown, McpServerConfig['transport']>([
  ['stdio', 'stdio'],
  ['http', 'streamable-http'],
  ['streamable-http', 'streamable-http'],
  ['streamableHttp', 'streamable-http'],
  ['sse', 'sse'],
])
const maxServers = 50
/** Beyond the client's own limit for a server's start. */
const loadDeadlineMs = fixedLimits.mcpLoadDeadlineMs

/** JSON is YAML, whose reader knows where each value is. Editors also allow comments here, so those are blanked. */
export function parseMcpFile(text: string, file: string): YamlFile {
  const blanked = (found: string): string => (found.startsWith('"') ? found : found.replace(/./g, ' '))
  return parseYaml(text.replace(/"(?:\\.|[^"\\\n])*"?|\/\/.*|\/\*[^]*?(?:\*\/|$)/g, blanked), file)
}

/** A later file's server replaces an earlier one of the same name. */
export async function readMcpServers(files: YamlFile[], place: Place): Promise<McpServer[]> {
  const servers = new Map<string, McpServer>()
  for (const file of files) {
    if (file.value === undefined) continue
    const top = ['mcpServers', 'servers'].find((key) => key in Object(file.value))
    const entries = top && (file.value as Record<string, unknown>)[top]
    if (!top || !isTable(entries)) throw file.error([], 'Write the servers as { "mcpServers": { "NAME": { ... } } }.')
    if (Object.keys(entries).length > maxServers)
      throw file.error([top], `There are over ${maxServers} servers. Remove some.`)
    for (const [written, entry] of Object.entries(entries)) {
      const fail: Fail = (path, message) => file.error([top, written, ...path], message)
      const name = written.replace(/[^\w-]+/g, '-')
      if (!mcpServerName.test(name)) throw fail([], "A server's name has 1 to 32 letters, digits, - and _. Rename it.")
      if (!isTable(entry)) throw fail([], 'A server is an object with a "command" or a "url".')
      if (typeof (entry.disabled ?? false) !== 'boolean') throw fail(['disabled'], '"disabled" must be true or false.')
      servers.delete(name)
      if (entry.disabled) continue
      const config = configOf(name, entry, place, fail)
      servers.set(name, { config, rules: await rulesOf(config, entry.allow, file, fail) })
    }
  }
  return [...servers.values()]
}

function configOf(
  serverName: string,
  entry: Record<string, unknown>,
  { workspace, env }: Place,
  fail: Fail,
): McpServerConfig {
  const unknown = Object.keys(entry).find((key) => !ownKeys.includes(key) && !foreignKeys.includes(key))
  if (unknown !== undefined) throw fail([unknown], `Unknown key "${unknown}". ${suggest(unknown, ownKeys)}`)
  const transport = transports.get(entry.type ?? (entry.url === undefined ? 'stdio' : 'http'))
  if (!transport) throw fail(['type'], '"type" must be stdio, http or sse.')
  const { toolCallTimeoutMs } = entry as Partial<McpServerConfig>
  if (toolCallTimeoutMs !== undefined && !(Number.isInteger(toolCallTimeoutMs) && toolCallTimeoutMs > 0)) {
    throw fail(['toolCallTimeoutMs'], '"toolCallTimeoutMs" must be a whole number above 0.')
  }

  // These are no secrets, and would be masked everywhere if they were handed over as such.
  const plain = new Map(
    Object.entries({ HOME: env.HOME, USER: env.USER, PATH: env.PATH, PWD: workspace, workspaceFolder: workspace }),
  )
  const text = (value: unknown, ...path: YamlPath): string => {
    if (value === undefined) throw fail([], 'A server needs a "command" or, over HTTP, a "url".')
    if (typeof value === 'object')
      throw fail(path, `${path.length > 1 ? 'Each value of ' : ''}"${path[0]}" must be text.`)
    return String(value).replace(variableReference, (reference, name: string) => plain.get(name) ?? reference)
  }
  const word = (value: unknown, ...path: YamlPath): string => {
    const [secret] = secretsNamedIn({ url: text(value, ...path) })
    if (secret)
      throw fail(path, `Other users can read a command line, so ${secret} cannot be on it. Pass it under "env".`)
    return text(value, ...path)
  }
  const table = (key: string): Record<string, string> => {
    const given = entry[key] ?? {}
    if (!isTable(given)) throw fail([key], `"${key}" must be an object of names and values.`)
    return Object.fromEntries(Object.entries(given).map(([name, value]) => [name, text(value, key, name)]))
  }

  const common = { serverName, transport, ...(toolCallTimeoutMs && { toolCallTimeoutMs }) }
  if (transport !== 'stdio') {
    if (entry.command !== undefined) throw fail(['command'], 'A server has a "command" or a "url", not both.')
    const url = text(entry.url, 'url').trim()
    const { protocol = '', host = '' } = URL.parse(url) ?? {}
    if (!/^https?:$/.test(protocol) || host.includes('$'))
      throw fail(['url'], '"url" must start with https:// or http:// and a host.')
    return { ...common, url, headers: table('headers') }
  }
  if (entry.command === '') throw fail(['command'], '"command" is empty. Name the program to run.')
  const args = entry.args ?? []
  if (!Array.isArray(args)) throw fail(['args'], '"args" must be a list, such as ["-y", "some-server"].')
  return {
    ...common,
    command: word(entry.command, 'command').trim(),
    args: args.map((arg, index) => word(arg, 'args', index)),
    env: table('env'),
    ...(entry.cwd !== undefined && { cwd: resolve(workspace, word(entry.cwd, 'cwd')) }),
  }
}

async function rulesOf(config: McpServerConfig, allow: unknown, file: YamlFile, fail: Fail): Promise<Rule[]> {
  const { name, digest } = mcpPrincipal(config)
  const who = { for: 'mcp', name, digest } as const
  const source = `the server ${name} in ${file.file}`
  const url = config.url === undefined ? undefined : new URL(config.url)
  const hosts = url ? [`${url.hostname}:${url.port || (url.protocol === 'https:' ? 443 : 80)}`] : []
  const implied: Rule = {
    ...who,
    allow: { hosts, secrets: secretsNamedIn(config) },
    limits: { loadDeadlineMs },
    source,
  }
  if (allow === undefined) return [implied]
  const asPolicy = {
    ...file,
    value: { rules: [{ ...who, allow }] },
    error: (path: YamlPath, message: string) => fail(path.slice(2), message),
  }
  const { rules } = await checkedLayer(asPolicy as YamlFile)
  return [implied, ...rules.map((rule) => ({ ...rule, source }))]
}

function isTable(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}
