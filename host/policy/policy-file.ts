import type { ErrorObject } from 'ajv'
import { existsSync, realpathSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import {
  grantsGuard,
  hostGroups,
  isThirdParty,
  parseHostPattern,
  pathsOf,
  policySchema,
  principalKinds,
  secretsOf,
  type Access,
  type PolicyText,
  type Rule,
  type RuleText,
  type ShippedPolicy,
} from '../../policies/index.ts'
import { packageRoot } from '../paths.ts'
import { suggest } from '../text/nearest.ts'
import { readYaml, type YamlFile, type YamlPath } from '../text/yaml.ts'

/** One file's part of a policy, with its paths made absolute and each rule marked with where it is written. */
export interface Layer extends PolicyText {
  rules: Rule[]
}

const effects = ['allow', 'ask', 'deny'] as const

/** A test checks the shipped files, so a start pays for no validator. */
export function shippedLayer(name: ShippedPolicy): Layer {
  const text = readYaml(join(packageRoot, 'policies', `${name}.yml`)).value as PolicyText
  const rules = (text.rules ?? []).map((rule, index) => ({
    ...rule,
    source: `rule ${index + 1} of policy ${name}`,
    remedy: `run with a policy other than ${name}, such as --policy default`,
  }))
  return { ...text, rules }
}

export async function checkedLayer(yaml: YamlFile): Promise<Layer> {
  const text = withoutEmptySections(yaml.value ?? {}) as PolicyText
  const { Ajv } = (await import('ajv')).default
  const validate = new Ajv({ allowUnionTypes: true, verbose: true, meta: false, validateSchema: false }).compile(
    policySchema(),
  )
  if (!validate(text)) throw yaml.error(...explain(validate.errors![0]!))

  const rules = (text.rules ?? []).map((rule, index) => {
    checkRule(rule, (path, message) => yaml.error(['rules', index, ...path], message))
    const resolved: Rule = { ...rule, source: `rule ${index + 1} of ${yaml.file}` }
    for (const effect of effects) {
      const access = rule[effect]
      if (access?.paths) resolved[effect] = { ...access, paths: absolutePaths(access, effect, dirname(yaml.file)) }
    }
    return resolved
  })
  return { ...text, rules }
}

/** `rules:` with every item commented out reads as null. Deeper down a null stays an error: it could mean all or none. */
function withoutEmptySections(value: unknown): unknown {
  if (typeof value !== 'object' || Array.isArray(value)) return value
  const isEmpty = ([key, item]: [string, unknown]): boolean => item === null && (key === 'rules' || key === 'limits')
  return Object.fromEntries(Object.entries(value!).filter((entry) => !isEmpty(entry)))
}

function explain({ instancePath, keyword, params, message, data, parentSchema }: ErrorObject): [YamlPath, string] {
  const path = instancePath.split('/').slice(1)
  const key = path.findLast((step) => !/^\d+$/.test(step))
  const subject = key === undefined ? 'A policy' : key === path.at(-1) ? `"${key}"` : `An item of "${key}"`
  if (keyword === 'additionalProperties') {
    const unknown = params.additionalProperty as string
    return [[...path, unknown], `Unknown key "${unknown}". ${suggest(unknown, Object.keys(parentSchema!.properties))}`]
  }
  if (keyword === 'enum') {
    const unquoted = (params.allowedValues as unknown[]).find((allowed) => String(allowed) === data)
    if (unquoted !== undefined) return [path, `${subject} must be ${unquoted}, without quotes.`]
    const choices = suggest(String(data), (params.allowedValues as unknown[]).map(String))
    return [path, `${subject} cannot be ${JSON.stringify(data)}. ${choices}`]
  }
  if (keyword !== 'type') return [path, `${subject} ${message}.`]
  const words: Record<string, string> = {
    array: 'a list, such as [a, b]',
    object: 'a mapping of keys to values',
    string: 'text',
    integer: 'a whole number',
    boolean: 'true or false',
  }
  return [
    path,
    `${subject} must be ${[params.type as string]
      .flat()
      .map((type) => words[type])
      .join(' or ')}.`,
  ]
}

function checkRule(rule: RuleText, error: (path: YamlPath, message: string) => Error): void {
  if (rule.allow && rule.for === undefined) {
    throw error([], `A rule that allows must say for whom. Add "for:" with any of ${principalKinds.join(', ')}.`)
  }
  if (rule.digest !== undefined && rule.name === undefined && grantsGuard(rule)) {
    throw error(
      ['digest'],
      'Add the guard\'s "name:". Without it, a run would go on unguarded once its code had changed.',
    )
  }
  if (rule.allow && rule.name !== undefined && rule.digest === undefined && [rule.for!].flat().some(isThirdParty)) {
    throw error(['name'], 'A grant binds to content, not to a name. Add "digest:"; the denial message shows it.')
  }
  if (rule.ask?.readWithNetwork !== undefined) {
    throw error(['ask', 'readWithNetwork'], '"readWithNetwork" has no meaning under "ask". Move it to allow or deny.')
  }
  for (const effect of effects) {
    const access = rule[effect] ?? {}
    const checkHosts = (hosts: readonly string[] | undefined, path: (index: number) => YamlPath): void =>
      hosts?.forEach((host, index) => {
        const problem = hostProblem(host)
        if (problem) throw error([effect, ...path(index)], problem)
      })
    checkHosts(access.hosts, (index) => ['hosts', index])
    secretsOf(access).forEach(({ hosts }, at) => checkHosts(hosts, (index) => ['secrets', at, 'hosts', index]))
    pathsOf(access).forEach(({ path }, index) => {
      if (!/[*$]/.test(path)) return
      throw error([effect, 'paths', index], `"${path}" is not expanded. Name a file or folder; "~/" is your home.`)
    })
    access.methods?.forEach((method, index) => {
      if (/[.*]/.test(method)) return
      throw error([effect, 'methods', index], `"${method}" is not service.method. For all, write "${method}.*".`)
    })
  }
}

export function hostProblem(text: string): string | undefined {
  const groups = Object.keys(hostGroups).map((name) => `group:${name}`)
  if (groups.includes(text)) return undefined
  if (text.startsWith('group:')) return `Unknown host group "${text}". ${suggest(text, groups)}`
  if (parseHostPattern(text)) return undefined
  return `"${text}" is not a host. Write example.com, *.example.com, an address or group:npm, with an optional :port.`
}

/** A restriction follows links. A grant does not, since a link planted in its place would move the grant. */
function absolutePaths(access: Access, effect: keyof RuleText, folder: string): Access['paths'] {
  return pathsOf(access).flatMap(({ path: written, write }) => {
    const path = resolve(folder, written.replace(/^~(?=\/|$)/, homedir))
    return (effect === 'allow' ? [path] : withRealPath(path)).map((path) => ({ path, write }))
  })
}

export function withRealPath(path: string): string[] {
  return [...new Set([path, realPath(path)])]
}

/** Resolves the links in as much of an absolute path as exists. */
export function realPath(path: string): string {
  let existing = path
  while (!existsSync(existing)) existing = dirname(existing)
  return join(realpathSync(existing), path.slice(existing.length))
}
