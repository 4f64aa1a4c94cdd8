import { Document, Scalar, YAMLMap, YAMLSeq, type ScalarTag } from 'yaml'
import { oneLine, plain } from '../terminal-text.ts'
import type { Composition } from './compose.ts'
import { fieldNames, JsExpression, jsTag, mapExpressions, type Origin, type Row } from './rows.ts'

/** The final trees, with the layer that inserted each row and the one that last set each field. */
export function dumpConfig(composition: Composition, { json = false }: { json?: boolean } = {}): string {
  return json ? dumpJson(composition) : dumpYaml(composition)
}

function dumpJson({ host, preset, warnings, unused }: Composition): string {
  return `${JSON.stringify({ host: host.map(rowJson), preset: preset.map(rowJson), warnings, unused }, null, 2)}\n`
}

function rowJson(row: Row): object {
  const originJson = ({ layer, position }: Origin): object => ({ layer: layer.label, position })
  const values = fieldNames.map((key) => [key, mapExpressions(row[key], ({ source }) => ({ '!!js': source }))])
  return {
    id: row.id,
    name: row.name,
    ...Object.fromEntries(values),
    ...(row.children && { group: true, config: row.children.map(rowJson) }),
    insertedBy: originJson(row.insertedBy),
    setBy: Object.fromEntries(Object.entries(row.setBy).map(([key, origin]) => [key, originJson(origin)])),
  }
}

function dumpYaml({ host, preset, warnings, unused }: Composition): string {
  const expressionTag: ScalarTag = {
    tag: jsTag,
    identify: (value) => value instanceof JsExpression,
    resolve: (source) => source,
    stringify: ({ value }) => JSON.stringify((value as JsExpression).source),
  }
  const document = new Document({}, { customTags: [expressionTag] })
  const comment = (verb: string, { layer, position }: Origin): string =>
    ` ${oneLine(`${verb} by ${layer.label} (${position})`)}`

  function rowsNode(rows: Row[]): YAMLSeq {
    const list = new YAMLSeq()
    for (const row of rows) {
      const map = new YAMLMap()
      map.commentBefore = comment('inserted', row.insertedBy)
      map.set('id', row.id)
      map.set('name', row.name)
      if (row.children) map.set('group', true)
      for (const field of fieldNames) {
        const origin = row.setBy[field]
        if (!origin && row[field] === undefined && !(field === 'config' && row.children)) continue
        const key = new Scalar(field)
        if (origin && origin.layer !== row.insertedBy.layer) key.commentBefore = comment('set', origin)
        map.set(key, field === 'config' && row.children ? rowsNode(row.children) : valueNode(row, field))
      }
      list.add(map)
    }
    return list
  }

  function valueNode(row: Row, field: (typeof fieldNames)[number]): unknown {
    const namesOnly = field === 'inject' && row.inject && Object.values(row.inject).every((value) => value === null)
    const value = namesOnly ? Object.keys(row.inject!) : (row[field] ?? null)
    return document.createNode(value, { aliasDuplicateObjects: false, flow: Boolean(namesOnly) })
  }

  document.set('host', rowsNode(host))
  document.set('preset', rowsNode(preset))
  const notes = [...warnings, ...unused.map(({ id, position }) => `${position}: "${id}" is not part of this run.`)]
  if (notes.length > 0) document.comment = notes.map((note) => ` ${oneLine(note)}`).join('\n')
  return plain(document.toString({ lineWidth: 0, flowCollectionPadding: false }))
}
