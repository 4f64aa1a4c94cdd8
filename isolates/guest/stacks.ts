// Makes a stack name the plugin's own files and lines. The bundler puts the table on the bundle's first line.
import { modelLinesOf } from './model-code.ts'

/** For each line of the bundle: a column, the index of a file and a line in it, as often as the line changes. */
export interface LineTable {
  files: string[]
  lines: Record<number, number[]>
}

export const bundleName = 'cordon-plugin'

const inBundle = new RegExp(`${bundleName}:(\\d+):(\\d+)`)
let table: LineTable | undefined
let source: string | undefined

export function useLineTable(json: string): void {
  source = json
  Error.prepareStackTrace = (error, sites) =>
    [Error.prototype.toString.call(error), ...sites.map((site) => `    at ${inSource(String(site))}`)].join('\n')
}

function inSource(frame: string): string {
  return frame.replace(inBundle, (place, line: string, column: string) => {
    const { files, lines } = (table ??= JSON.parse(source!) as LineTable)
    const spans = lines[Number(line)]
    if (!spans) return place
    const at = Math.max(
      0,
      spans.findLastIndex((start, index) => index % 3 === 0 && start < Number(column)),
    )
    return `${files[spans[at + 1]!]}:${spans[at + 2]}`
  })
}

/** The error's message, and the innermost of the plugin's own lines that it came from. */
export function withPlace(error: Error): string {
  if (source === undefined) return error.message + modelLinesOf(error)
  const frames = String(error.stack).split('\n    at ').slice(1)
  const places = frames.map((frame) => /^(?:.* \(|async )?(.*):\d+\)?$/.exec(frame))
  const found = places.find((place) => place && table?.files.includes(place[1]!))
  const place = found?.[0].replace(/^(.* \(|async )|\)$/g, '')
  return place && !error.message.includes(place) ? `${error.message} (at ${place})` : error.message
}

/** Only an error's message leaves the cell. */
export function throwWithPlace(error: unknown): never {
  if (error instanceof Error) Reflect.set(error, 'message', withPlace(error))
  throw error
}
