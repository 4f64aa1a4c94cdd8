import { eachMapping, TraceMap } from '@jridgewell/trace-mapping'
import type { LineTable } from '../../isolates/guest/stacks.ts'

/** Only the plugin's own files are in it. `linesBefore` counts the bundle's lines ahead of the mapped code. */
export function lineTable(sourceMap: string, linesBefore: number): LineTable {
  const table: LineTable = { files: [], lines: {} }
  eachMapping(new TraceMap(sourceMap), ({ source, generatedLine, generatedColumn, originalLine }) => {
    if (source === null || /^(\w+:|<|\.\.\/)|node_modules\//.test(source)) return
    if (!table.files.includes(source)) table.files.push(source)
    const file = table.files.indexOf(source)
    const spans = (table.lines[generatedLine + linesBefore] ??= [])
    if (spans.at(-2) !== file || spans.at(-1) !== originalLine) spans.push(generatedColumn, file, originalLine)
  })
  return table
}
