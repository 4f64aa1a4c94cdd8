import { lstatSync } from 'node:fs'
import { join } from 'node:path'
import { secretsNamedIn } from '../../sdk/mcp.ts'
import type { ExtraRow } from '../compositions.ts'
import type { Core } from '../core.ts'

const looksSecret = /key|token|secret|password|authorization/i

/** A row for each server of the user's and the trusted workspace's mcp.json. */
export function mcpRows({ policy, workspace, credentials, notify }: Core): ExtraRow[] {
  const isThere = (path: string): boolean => lstatSync(join(workspace, path), { throwIfNoEntry: false }) !== undefined
  if (isThere('.mcp.json') && !policy.workspaceConfig.files.has('mcp.json')) {
    notify(
      'Ignoring .mcp.json. To use its servers, review it, copy it to .cordon/mcp.json and run "cordon policy trust".',
    )
  }
  return policy.mcpServers.map((config) => {
    // A secret that is written out in the file is as secret as one that is named.
    for (const [name, value] of Object.entries({ ...config.env, ...config.headers })) {
      const isLiteral = secretsNamedIn({ url: value }).length === 0
      if (isLiteral && looksSecret.test(name)) credentials.redactor.add(name, value.replace(/^Bearer /i, ''))
    }
    return { id: `mcp:${config.serverName}`, name: 'cordon:mcp-client', config }
  })
}
