// The packages that a plugin's code names, as far as its text shows. The bundler has the last word.
import { readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { isMapping } from '../loader/rows.ts'
import { entryIn, packageNameOf, type Manifest } from './entry.ts'
import { filesOf } from './tree.ts'

export type Ranges = Record<string, string>

export interface Loads {
  /** Without these, it does not start. */
  atStart: Set<string>
  ever: Set<string>
  /** Those that its code imports, unlike those that only a row names. */
  byCode: Set<string>
}

const notHostCode =
  /(^|\/)(node_modules|\.[^/]*|client|tests?|__tests__|scripts|docs|examples)$|(^|[./-])(client|test|spec|config|d)\.[cm]?[jt]sx?$|^build\.\w+$/
const loadsByName =
  /(?:^[ \t]*(import|export)\s+(?!type\s)(?:[^'"();]{0,5000}?\bfrom\s*)?|\b(?:import|require)\(\s*|\bname:\s*)['"]([@\w.][^'"\s]*)['"]/gm

export function rangesIn(manifest: Manifest, field: string): [name: string, range: string][] {
  return Object.entries(isMapping(manifest[field]) ? manifest[field] : {}).map(([name, range]) => [name, String(range)])
}

/** What any file names that may be part of the host half. */
export function importsOf(root: string): Set<string> {
  const sources = filesOf(root, (name) => notHostCode.test(name)).filter(
    ({ name, stats }) => stats.isFile() && /\.([cm]?[jt]s|ya?ml)$/.test(name),
  )
  const texts = sources.map(({ name }) => readFileSync(join(root, name), 'utf8'))
  return new Set(texts.flatMap((text) => Array.from(text.matchAll(loadsByName), (found) => packageNameOf(found[2]!))))
}

/** What these rows lead to, through the package's own files. */
export function loadsOf(root: string, rows: { name: string; baseDir: string }[]): Loads {
  const byCode = new Set<string>()
  const follow = (isAtStart: boolean): Set<string> => {
    const [files, packages] = [new Set<string>(), new Set<string>()]
    const visit = (specifier: string, from: string): void => {
      const file = entryIn(root, specifier, from)
      if (file) files.add(file)
      else if (!specifier.startsWith('.')) packages.add(packageNameOf(specifier))
    }
    for (const { name, baseDir } of rows) visit(name, baseDir)
    for (const file of files) {
      for (const [text, statement, specifier] of readFileSync(file, 'utf8').matchAll(loadsByName)) {
        if (!text.startsWith('name')) byCode.add(packageNameOf(specifier!))
        if (statement || !(isAtStart || text.startsWith('name'))) visit(specifier!, dirname(file))
      }
    }
    return packages
  }
  return { atStart: follow(true), ever: follow(false), byCode }
}
