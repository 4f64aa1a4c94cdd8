// A connection is made when it is needed. After one is lost, the call that was under way fails and the next reconnects:
// a call is never sent twice, since it may have had its effect.
import http from 'node:http'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { SSEClientTransport } from '@modelcontextprotocol/sdk/client/sse.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js'
import { CallToolResultSchema, ErrorCode, ListToolsResultSchema, McpError } from '@modelcontextprotocol/sdk/types.js'
import { ToolListChangedNotificationSchema, type CallToolResult, type Tool } from '@modelcontextprotocol/sdk/types.js'
import { endOf, startOf } from '../../sdk/cut-text.ts'
import type { McpServerConfig } from '../../sdk/mcp.ts'

const maxTools = 500
const keptErrorCharacters = 1000
/** A first `npx` or `uvx` has to download the server. */
const startTimeoutMs = 110_000
/** The supervisor times a call, and aborts its signal. */
const noTimeout = 2 ** 31 - 1

export class Connection {
  readonly #config: McpServerConfig
  readonly #toolsChanged: () => void
  #current: { client: Client; ready: Promise<void> } | undefined
  #stderr = ''

  constructor(config: McpServerConfig, toolsChanged: () => void) {
    this.#config = config
    this.#toolsChanged = toolsChanged
  }

  listTools(): Promise<Tool[]> {
    return this.#using(async (client) => {
      const tools: Tool[] = []
      if (!client.getServerCapabilities()?.tools) return tools
      let cursor: string | undefined
      for (let pages = 0; pages < maxTools && tools.length <= maxTools; pages++) {
        const page = await client.request({ method: 'tools/list', params: { cursor } }, ListToolsResultSchema)
        tools.push(...page.tools)
        cursor = page.nextCursor
        if (!cursor && tools.length <= maxTools) return tools
      }
      throw new Error(`It has over ${maxTools} tools. Configure it to offer fewer.`)
    })
  }

  call(name: string, args: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult> {
    const request = { method: 'tools/call', params: { name, arguments: args } }
    return this.#using((client) => client.request(request, CallToolResultSchema, { signal, timeout: noTimeout }))
  }

  async close(): Promise<void> {
    const client = this.#current?.client
    this.#current = undefined
    await client?.close()
  }

  async #using<T>(work: (client: Client) => Promise<T>): Promise<T> {
    const current = (this.#current ??= this.#connect())
    let isUp = false
    try {
      await current.ready
      isUp = true
      return await work(current.client)
    } catch (cause) {
      const isClosed = cause instanceof McpError && cause.code === ErrorCode.ConnectionClosed
      if (isUp && cause instanceof McpError && !isClosed) throw cause
      if (this.#current === current) this.close().catch(() => {})
      throw new Error(this.#explain(cause as Error, isClosed), { cause })
    }
  }

  #connect(): { client: Client; ready: Promise<void> } {
    const client = new Client({ name: 'cordon', version: '1' })
    client.setNotificationHandler(ToolListChangedNotificationSchema, this.#toolsChanged)
    client.onclose = () => void (this.#current?.client === client && (this.#current = undefined))
    return { client, ready: client.connect(this.#transport(), { timeout: startTimeoutMs }) }
  }

  #transport(): Transport {
    const { transport, command, args, env, cwd, url, headers } = this.#config
    if (!(transport === 'stdio' ? command : url))
      throw new Error(`It needs a ${transport === 'stdio' ? 'command' : 'url'}.`)
    // The sandbox's only way out is its proxy, which Node's fetch has to be told of.
    if (transport !== 'stdio') (http as { setGlobalProxyFromEnv?(): void }).setGlobalProxyFromEnv?.()
    if (transport === 'sse') return new SSEClientTransport(new URL(url!), { requestInit: { headers } })
    if (transport !== 'stdio') return new StreamableHTTPClientTransport(new URL(url!), { requestInit: { headers } })
    // The sandbox's own variables, the proxy's among them.
    const inherited = process.env as Record<string, string>
    const stdio = new StdioClientTransport({
      command: command!,
      args,
      env: { ...inherited, ...env },
      cwd: cwd || undefined,
      stderr: 'pipe',
    })
    this.#stderr = ''
    stdio.stderr!.on('data', (chunk: Buffer) => (this.#stderr = endOf(this.#stderr + chunk, keptErrorCharacters)))
    return stdio
  }

  #explain(error: Error & { code?: unknown }, isClosed: boolean): string {
    const { command, cwd, transport } = this.#config
    const sandbox = 'Its sandbox shows only the programs on your PATH and the paths under its "allow".'
    if (error.code === 'ENOENT') return `${[command, cwd].filter(Boolean).join(' or ')} was not found. ${sandbox}`
    if (transport === 'stdio' && isClosed) {
      const hint = /ENOENT|MODULE_NOT_FOUND|no such file|not accessible/i.test(this.#stderr) ? `${sandbox} ` : ''
      return `The server exited. ${hint}${this.#stderr.trim() && `It said: ${this.#stderr.trim()}`}`.trim()
    }
    const status = typeof error.code === 'number' && error.code >= 400 ? `Status ${error.code}. ` : ''
    const reason = error.cause instanceof Error ? `: ${error.cause.message}` : ''
    return startOf(`${status}${error.message}${reason}`, keptErrorCharacters)
  }
}
