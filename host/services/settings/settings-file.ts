// A plugin's settings as YAML that people edit too. A write changes only the values that differ, so comments stay.
import { existsSync } from 'node:fs'
import { isDeepStrictEqual } from 'node:util'
import { isMap, isScalar, parseDocument, visit, type Document, type Node, type YAMLMap } from 'yaml'
import { own } from '../../../isolates/wire/signatures.ts'
import { fixedLimits } from '../../../sdk/limits.ts'
import type { SettingsSection } from '../../../sdk/contracts/settings.ts'
import { HarnessError } from '../../../sdk/errors.ts'
import { isRecord, toStorable } from '../../../sdk/json.ts'
import { UserError } from '../../errors.ts'
import { readIfPresent } from '../../files/private-file.ts'
import { parseYaml, readYaml, type YamlFile } from '../../text/yaml.ts'

const version = 1
const maxSettingsBytes = fixedLimits.settingsBytes

export function readSection(file: string, namespace: string): SettingsSection | undefined {
  if (!existsSync(file)) return undefined
  const yaml = readYaml(file)
  const section = own(namespacesOf(yaml), namespace) ?? undefined
  if (section === undefined) return undefined
  const fail = (message: string): UserError => yaml.error(['namespaces', namespace], message)
  if (!isRecord(section)) throw fail('A namespace must hold lines of "key: value".')
  try {
    return toStorable(section) as SettingsSection
  } catch (error) {
    throw fail((error as Error).message)
  }
}

/** The file's text with one section replaced. */
export function withSection(file: string, namespace: string, section: SettingsSection): string {
  const old = readIfPresent(file) ?? ''
  const yaml = parseYaml(old, file)
  const wanted = { version, namespaces: { ...namespacesOf(yaml), [namespace]: section } }
  const document: Document = parseDocument(old.replace(/\r\n?/g, '\n'))
  if (!isMap(document.contents)) document.contents = document.createNode({})
  patch(document, document.contents as YAMLMap, (yaml.value ?? {}) as SettingsSection, wanted)

  let text: string | undefined
  try {
    text = document.toString({ lineWidth: 0 }).replaceAll('\n', old.includes('\r\n') ? '\r\n' : '\n')
  } catch {
    // The change removed an anchor that is used elsewhere.
  }
  if (text !== undefined && text.length > old.length) checkSize(text)
  if (text !== undefined && isDeepStrictEqual(parseYaml(text, file).value, wanted)) return text
  throw new UserError(`${file} shares this value through a YAML anchor, so it was not changed. Edit it by hand.`)
}

export function checkSize(text: string): void {
  if (Buffer.byteLength(text) <= maxSettingsBytes) return
  throw new HarnessError(
    `A plugin's settings cannot be larger than ${maxSettingsBytes / 1024} KiB. Keep data in storageDomain.`,
    'too-large',
  )
}

function namespacesOf(yaml: YamlFile): Record<string, unknown> {
  const top = yaml.value ?? {}
  if (!isRecord(top)) throw yaml.error([], 'The file must hold "version" and "namespaces".')
  const { version: found = version, namespaces, ...others } = top
  if (found !== version) {
    const remedy = Number(found) > version ? 'Upgrade Cordon to read it.' : `Write "version: ${version}".`
    throw yaml.error(['version'], `The format version ${JSON.stringify(found)} is unknown. ${remedy}`)
  }
  const [stray] = Object.keys(others)
  if (stray !== undefined) throw yaml.error([stray], `Unknown key "${stray}". Put it under "namespaces".`)
  if (namespaces == null || isRecord(namespaces)) return namespaces ?? {}
  throw yaml.error(['namespaces'], '"namespaces" must map each name to its settings.')
}

function patch(document: Document, map: YAMLMap, before: SettingsSection, after: SettingsSection): void {
  // In YAML a key such as 200 is a number.
  const pairs = new Map(map.items.map((pair) => [String(isScalar(pair.key) ? pair.key.value : pair.key), pair]))
  for (const key of Object.keys({ ...before, ...after })) {
    const [old, next, pair] = [own(before, key), own(after, key), pairs.get(key)]
    if (isDeepStrictEqual(old, next)) continue
    if (next === undefined) map.delete(pair?.key)
    else if (isMap(pair?.value) && isRecord(old) && isRecord(next)) patch(document, pair.value, old, next)
    else {
      const single = document.createNode({ [key]: next }, { aliasDuplicateObjects: false }) as YAMLMap<Node, Node>
      // Without quotes, this key would be read as a merge.
      visit(single, { Scalar: (_, node) => void (node.value === '<<' && (node.type = 'QUOTE_DOUBLE')) })
      const added = single.items[0]!
      if (isScalar(pair?.value)) added.value!.comment = pair.value.comment
      if (pair) pair.value = added.value
      else map.items.push(added)
    }
  }
}
