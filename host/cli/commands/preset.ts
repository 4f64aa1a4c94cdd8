import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { stringify } from 'yaml'
import { inlineYaml } from '../../../policies/index.ts'
import type { Definition } from '../../../sdk/contracts/experiments.ts'
import { Bundler } from '../../bundler/bundler.ts'
import { exitCodes, UserError } from '../../errors.ts'
import { fileError } from '../../files/private-file.ts'
import { grantsWanted, moduleOf, storedDefinitions } from '../../generated/keep.ts'
import { listPresets, presetLayers, userPresetFile } from '../../loader/catalogue.ts'
import { cordonHome } from '../../paths.ts'
import { oneOf } from '../../policy/question.ts'
import { oneLine, plain } from '../../terminal-text.ts'
import { parseFlags } from '../flags.ts'

const help = `Usage: cordon preset <command> [--json]

  list               The presets that --preset accepts
  save NAME SESSION  Save a session's preset, and the plugins that its model left running, as a new preset
`

const options = { json: { type: 'boolean' }, help: { type: 'boolean', short: 'h' } } as const

export async function main(argv: string[]): Promise<number> {
  const { flags, operands } = parseFlags('preset', argv, options)
  const [word, ...rest] = operands
  if (flags.help || word === undefined) {
    process.stdout.write(help)
    return exitCodes.done
  }
  const home = cordonHome(process.env)
  const { value, lines } =
    oneOf('preset command', word, ['list', 'save']) === 'list' ? list(home) : await save(home, rest)
  process.stdout.write(`${plain(flags.json ? JSON.stringify(value) : lines.join('\n'))}\n`)
  return exitCodes.done
}

interface Answer {
  value: unknown
  lines: string[]
}

function list(home: string): Answer {
  const presets = listPresets({ home })
  const width = Math.max(...presets.map(({ id }) => id.length))
  const lines = presets.map(
    ({ id, problem, description = '' }) => `${id.padEnd(width)}  ${oneLine(problem ?? description)}`,
  )
  return { value: presets, lines }
}

async function save(home: string, [name, session, ...more]: string[]): Promise<Answer> {
  if (!name || !session || more.length > 0) throw new UserError('Write: cordon preset save NAME SESSION')
  if (!/^[a-z][a-z0-9-]{0,49}$/.test(name)) {
    throw new UserError(oneLine(`"${name}" cannot name a preset. Use lowercase letters, digits and hyphens.`))
  }
  const folder = dirname(userPresetFile({ home }, name))
  if (presetLayers({ home }).has(name) || existsSync(folder)) {
    throw new UserError(`There already is a preset "${name}". Choose another name.`)
  }
  const { header, definitions } = storedDefinitions(home, session)
  const { started } = definitions
  writeFolder(folder, {
    'preset.yml': stringify({ description: `Saved from session ${header.id}.`, extends: header.agentPreset }),
    'agent.cordis.yml': stringify(rowsOf(name, started)),
    ...Object.fromEntries(started.map((definition) => [fileOf(definition), moduleOf(definition)])),
  })

  const rules = await rulesWanted(home, folder, started)
  const plugins = started.map(({ pluginId }) => pluginId)
  const advice = `They hold no permissions. Read their code, and to give what they seem to need, add this to the rules in ${join(home, 'policy.yml')}:`
  const lines = [
    `Saved ${folder}, with ${plugins.join(', ') || 'no plugins of its own'}. Use it with: cordon run --preset ${name}`,
    ...(rules.length > 0 ? [advice, ...rules.map((rule) => `  - ${inlineYaml(rule)}`)] : []),
  ]
  return { value: { name, folder, plugins, rules }, lines }
}

const fileOf = ({ pluginId }: Definition): string => `${pluginId}.ts`

/** A preset's services need a realm of their own, or they would reach other sessions. */
function rowsOf(name: string, definitions: Definition[]): object[] {
  const rows = definitions.map((each) => ({ id: `${name}/${each.pluginId}`, name: `./${fileOf(each)}` }))
  const provided = definitions.flatMap(({ code }) => [...code.matchAll(/\.provide\(\s*['"`]([\w@.:/-]+)/g)])
  const isolate = Object.fromEntries(provided.map(([, service]) => [service, true]))
  return provided.length === 0 ? rows : [{ id: `${name}/plugins`, group: true, isolate, config: rows }]
}

/** All of it or none. */
function writeFolder(folder: string, files: Record<string, string>): void {
  let staging: string | undefined
  try {
    mkdirSync(dirname(folder), { recursive: true, mode: 0o700 })
    staging = mkdtempSync(`${dirname(folder)}-`)
    for (const [file, text] of Object.entries(files)) writeFileSync(join(staging, file), text)
    renameSync(staging, folder)
  } catch (cause) {
    if (staging) rmSync(staging, { recursive: true, force: true })
    throw fileError(folder, 'written', cause)
  }
}

async function rulesWanted(home: string, folder: string, definitions: Definition[]): Promise<object[]> {
  const bundler = new Bundler(home)
  const rules = definitions
    .filter((definition) => grantsWanted(definition).length > 0)
    .map(async (definition) => {
      const { digest } = await bundler.bundle(join(folder, fileOf(definition)))
      return { for: 'plugin', name: definition.pluginId, digest, allow: { permissions: grantsWanted(definition) } }
    })
  return Promise.all(rules).finally(() => bundler.close())
}
