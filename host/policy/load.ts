import { lstatSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { shippedPolicies, type Ceiling, type Policy, type Rule, type ShippedPolicy } from '../../policies/index.ts'
import type { McpServerConfig } from '../../sdk/mcp.ts'
import { UserError } from '../errors.ts'
import { fileError } from '../files/private-file.ts'
import { parseMcpFile, readMcpServers } from '../mcp/config.ts'
import { oneLine } from '../terminal-text.ts'
import { suggest } from '../text/nearest.ts'
import { parseYaml, readText, readYaml } from '../text/yaml.ts'
import { GrantStore } from './grant-store.ts'
import { checkedLayer, hostProblem, realPath, shippedLayer, withRealPath, type Layer } from './policy-file.ts'
import { trustedWorkspaceConfig, type WorkspaceConfig } from './trust.ts'

export interface PolicyOptions {
  /** `--policy`: the name of a shipped policy, or a file. */
  flag?: string
  /** `--allow-host`, for commands and the model's tools. */
  allowHosts?: readonly string[]
  /** More MCP servers, written as in mcp.json: an editor's, or those of a program that embeds Cordon. */
  mcpServers?: Record<string, object>
  home: string
  workspace: string
  /** `CORDON_CEILING` names one more ceiling. Nothing switches the administrator's off. */
  env: NodeJS.ProcessEnv
}

export interface LoadedPolicy extends Policy {
  workspaceConfig: WorkspaceConfig
  /** Those of mcp.json, whose grants are among the rules. */
  mcpServers: McpServerConfig[]
  /** The real paths of the user's file, the flag's and the ceilings. No sandbox may write them. */
  files: string[]
}

export const protectionSource = "Cordon's policy, audit log and credentials are never granted"

const systemCeiling = '/etc/cordon/policy.yml'

export async function loadPolicy({
  flag,
  allowHosts = [],
  mcpServers: given,
  home,
  workspace,
  env,
}: PolicyOptions): Promise<LoadedPolicy> {
  const userFile = resolve(home, 'policy.yml')
  const workspaceConfig = trustedWorkspaceConfig({ home, workspace })
  const workspaceText = workspaceConfig.files.get('policy.yml')?.toString()

  // From weakest to strongest, which matters only for limits.
  const files: Layer[] = []
  if (isPresent(userFile)) files.push(await checkedLayer(readYaml(userFile)))
  if (workspaceText !== undefined) {
    files.push(await checkedLayer(parseYaml(workspaceText, join(workspaceConfig.folder, 'policy.yml'))))
  }
  const chosen = flag === undefined ? undefined : await flagLayer(flag)
  if (chosen?.extends) for (const layer of files) delete layer.extends
  if (chosen) files.push(chosen)
  if (!files.some((layer) => layer.extends)) (files.at(-1) ?? (files[0] = { rules: [] })).extends = 'default'

  const bases = new Map(files.flatMap(({ extends: name }) => (name ? [[name, shippedLayer(name)] as const] : [])))
  const layers = [...bases.values(), ...files]
  // A file may replace these two settings of the policy that it extends. Between files, the stricter one holds.
  const settings = files.map((layer) => ({ ...(layer.extends && bases.get(layer.extends)), ...layer }))

  const mcpFile = resolve(home, 'mcp.json')
  const mcpText = workspaceConfig.files.get('mcp.json')?.toString()
  const mcpFiles = [
    isPresent(mcpFile) ? parseMcpFile(readText(mcpFile), mcpFile) : [],
    mcpText === undefined ? [] : parseMcpFile(mcpText, join(workspaceConfig.folder, 'mcp.json')),
    given ? parseMcpFile(JSON.stringify({ mcpServers: given }), 'mcpServers') : [],
  ]
  const mcpServers = await readMcpServers(mcpFiles.flat(), { workspace, env })

  const ceilingFiles = isPresent(systemCeiling) ? [systemCeiling] : []
  if (env.CORDON_CEILING) ceilingFiles.push(resolve(env.CORDON_CEILING))
  const ceilings = await Promise.all(ceilingFiles.map(readCeiling))
  const policyFiles = [userFile, mcpFile, ...ceilingFiles, chosen?.file ?? []].flat()

  return new GrantStore(home).applyTo({
    name: flag ?? [...bases.keys()].join('+'),
    file: userFile,
    unlisted: [...settings, ...ceilings].some((layer) => layer.unlisted === 'deny') ? 'deny' : 'ask',
    require: [...new Set([...settings, ...ceilings].flatMap((layer) => layer.require ?? []))],
    limits: Object.assign({}, ...layers.map((layer) => layer.limits)),
    rules: [
      protectionRule([resolve(home), dirname(systemCeiling)], policyFiles),
      ...layers.flatMap((layer) => layer.rules),
      ...mcpServers.flatMap((server) => server.rules),
      ...allowHostRules(allowHosts),
    ],
    ceilings: ceilings.map(({ source, rules, limits }) => ({ source, rules, limits })),
    workspaceConfig,
    mcpServers: mcpServers.map((server) => server.config),
    files: policyFiles.map(realPath),
  })
}

async function flagLayer(flag: string): Promise<Layer & { file?: string }> {
  if (shippedPolicies.includes(flag as ShippedPolicy)) return { extends: flag as ShippedPolicy, rules: [] }
  const file = resolve(flag)
  if (!/[/.]/.test(flag) && (flag === '' || !isPresent(file))) {
    throw new UserError(oneLine(`--policy "${flag}" is no shipped policy or file. ${suggest(flag, shippedPolicies)}`))
  }
  return { ...(await checkedLayer(readYaml(file))), file }
}

async function readCeiling(source: string): Promise<Ceiling & Layer> {
  const layer = await checkedLayer(readYaml(source))
  const base = layer.extends && shippedLayer(layer.extends)
  const limits = { ...base?.limits, ...layer.limits }
  return { ...base, ...layer, source, limits, rules: [...(base?.rules ?? []), ...layer.rules] }
}

/** Only a missing file counts as absent: a broken link or an unreadable folder must not switch a policy off. */
function isPresent(file: string): boolean {
  try {
    return lstatSync(file, { throwIfNoEntry: false }) !== undefined
  } catch (cause) {
    throw fileError(file, 'read', cause)
  }
}

function protectionRule(hidden: string[], readOnly: string[]): Rule {
  const paths = [
    ...hidden.flatMap(withRealPath),
    ...readOnly.flatMap(withRealPath).map((path) => ({ path, write: true })),
  ]
  return {
    deny: { paths },
    source: protectionSource,
    remedy: 'choose a path that neither holds them nor lies among them',
  }
}

function allowHostRules(hosts: readonly string[]): Rule[] {
  const problem = hosts.map(hostProblem).find(Boolean)
  if (problem) throw new UserError(oneLine(`--allow-host: ${problem}`))
  return hosts.length > 0 ? [{ for: ['command', 'model'], allow: { hosts }, source: '--allow-host' }] : []
}
