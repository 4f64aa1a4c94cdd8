// A plugin's `Config` as a form can show it. The schema is the plugin's code, so it runs here.
import type { Plugin } from '../../kernel/index.ts'
import type { SettingsSchema, SettingsSecret } from '../../sdk/contracts/settings.ts'
import { merge, redact, type SchemaNode } from './facades/settings-layers.ts'

/** Undefined unless the schema is Schemastery's. The value has its defaults, and none of its secrets. */
export function configForm({ Config }: Plugin, config: unknown): Record<string, unknown> | undefined {
  const schema = Config as (SettingsSchema & SchemaNode) | undefined
  if (typeof schema !== 'function' || !schema.toJSON) return undefined
  let value = config
  try {
    value = schema(merge(config) as never)
  } catch {
    // The form is where an invalid config gets repaired.
  }
  const secrets: SettingsSecret[] = []
  return { schema: schema.toJSON(), value: redact([schema], value, secrets), secrets }
}
