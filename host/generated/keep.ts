// Turns what a session's model wrote into files of the user's. Only commands reach this, never a tool or a cell.
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Definition } from '../../sdk/contracts/experiments.ts'
import type { SessionHeader } from '../../sdk/contracts/sessions.ts'
import { permissions, type Permission } from '../../sdk/contracts/permissions.ts'
import { UserError } from '../errors.ts'
import type { PackageSource } from '../install/sources.ts'
import { logFile, readLog, resolveId } from '../services/sessions/store.ts'
import { oneLine } from '../terminal-text.ts'
import { Definitions, type Versions } from './definitions.ts'
import { permissionsWanted } from './grants.ts'

export function storedDefinitions(home: string, prefix: string): { header: SessionHeader; definitions: Definitions } {
  const id = resolveId(home, prefix)
  const { header, events } = readLog(logFile(home, id))
  return { header: { ...header, id }, definitions: new Definitions(events) }
}

/** The same code as an ordinary plugin's TypeScript. */
export function moduleOf({ code }: Definition): string {
  return `import { defineTool } from 'cordon-harness/sdk'

const harness = { defineTool, registerTool: (ctx, tool) => ctx.tools.register(tool) }

async function createPlugin() {
${code}
}

export default await createPlugin()
`
}

export function grantsWanted(definition: Definition): Permission[] {
  return permissionsWanted(definition).filter((permission) => permissions[permission].level !== 'automatic')
}

/** `session:ID/NAME[@PACKAGE]`. The default version is the one that last started, or else the latest. */
export function sessionSource(text: string, { home }: { home: string }): PackageSource | undefined {
  if (!text.startsWith('session:')) return undefined
  const [, prefix, name, packageId] = /^session:([^/]+)\/(.+?)(?:@(pkg-\d+))?$/.exec(text) ?? []
  if (!prefix || !name) throw new UserError('Write: cordon plugin add session:ID/NAME')
  const { header, definitions } = storedDefinitions(home, prefix)
  const { pluginId, packages, current = packages.at(-1)! } = pluginNamed(definitions, name, header.id)
  const definition = packageId ? packages.find((each) => each.packageId === packageId) : current
  if (!definition)
    throw new UserError(
      `${pluginId} has no ${packageId}. It has: ${packages.map((each) => each.packageId).join(', ')}.`,
    )

  const origin = `session:${header.id}/${pluginId}`
  async function fetch(target: string): Promise<string> {
    const manifest = {
      ...{
        name: pluginId,
        version: `0.0.${definition!.packageId.replace(/\D/g, '')}`,
        description: definition!.purpose,
      },
      ...{ type: 'module', exports: './index.ts', cordon: { permissions: grantsWanted(definition!) } },
    }
    mkdirSync(target)
    writeFileSync(join(target, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`)
    writeFileSync(join(target, 'index.ts'), moduleOf(definition!))
    return `${origin}@${definition!.packageId}`
  }
  return { spec: packageId ? `${origin}@${packageId}` : origin, origin, fetch }
}

/** By its id, or by its id's prefix or a version's name where only one plugin has that. */
function pluginNamed({ plugins }: Definitions, name: string, sessionId: string): Versions {
  const alike = [...plugins.values()].filter(
    ({ pluginId, packages }) => pluginId.replace(/-\d+$/, '') === name || packages.some((each) => each.name === name),
  )
  const found = plugins.get(name) ?? (alike.length === 1 ? alike[0] : undefined)
  if (found) return found
  const remedy = plugins.size > 0 ? `Name one of: ${[...plugins.keys()].join(', ')}.` : 'Its model has defined none.'
  throw new UserError(
    oneLine(`Session ${sessionId} has no ${alike.length > 1 ? 'single ' : ''}plugin "${name}". ${remedy}`),
  )
}
