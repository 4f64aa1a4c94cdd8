// The calls with which a scripted model writes code.
import type { Call } from './model-server.ts'

export const program = (code: string): Call => ({ name: 'run_code', args: { code, description: 'Try it' } })

/** An id with a hyphen names an existing plugin. Any other is the prefix of a new one. */
export function define(id: string, host: string, permissions?: string[]): Call {
  const plugin = id.includes('-') ? { kind: 'existing', pluginId: id } : { kind: 'new', idPrefix: id }
  return { name: 'cordis_define', args: { plugin, name: id, purpose: 'For a test.', code: { host }, permissions } }
}

export const run = (pluginId: string, packageId?: string): Call => ({
  name: 'cordis_run',
  args: { pluginId, packageId, mode: 'run' },
})

export const stop = (pluginId: string): Call => ({ name: 'cordis_stop', args: { pluginId } })

export const call = (name: string, args: object = {}): Call => ({ name, args })

/** A plugin with one tool, whose result is `body`'s. That is on line 2, and `setUp` on line 1. */
export function toolPlugin(name: string, body: string, inject: string[] = [], setUp = ''): string {
  return `return { inject: ${JSON.stringify(['tools', ...inject])}, apply(ctx) { ${setUp}
    const execute = async (args, exec) => { ${body} }
    const output = { schema: { type: 'json' }, render: (_, value) => [{ type: 'text', text: String(value) }] }
    harness.registerTool(ctx, harness.defineTool({ name: '${name}', description: '', parameters: {}, output, execute }))
  } }`
}
