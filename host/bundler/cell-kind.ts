// Picks the kind of cell from what a bundle uses. This is about what will work, never about what is allowed: a wrong
// "isolate" makes the plugin fail, and a wrong "worker" costs memory. So whatever is unclear means a worker.
import { transform } from 'esbuild'
import type { CellKind } from './types.ts'

/** The Node modules that an isolate has, and what they offer there. */
export const pureModules: Record<string, string[]> = {
  buffer: ['Buffer', 'kMaxLength'],
  crypto: ['createHash', 'createHmac', 'getRandomValues', 'hash', 'randomBytes', 'randomUUID'],
  events: ['EventEmitter', 'once', 'prototype'],
  path: 'basename delimiter dirname extname format isAbsolute join normalize parse posix relative resolve sep'.split(
    ' ',
  ),
  url: ['URL', 'URLSearchParams', 'fileURLToPath', 'pathToFileURL'],
  util: 'TextDecoder TextEncoder format formatWithOptions inspect promisify stripVTControlCharacters'.split(' '),
}

/** Modules complete enough to be passed around whole, where their use cannot be followed. */
const wholeModules = ['buffer', 'events', 'path']

/** Globals that an isolate has only in part, or not at all. */
const partialGlobals: Record<string, string[]> = {
  process: ['env.NODE_ENV', 'nextTick', 'platform'],
  crypto: ['getRandomValues', 'randomUUID'],
  performance: ['now', 'timeOrigin'],
  ...Object.fromEntries(
    `Blob BroadcastChannel CompressionStream DecompressionStream FormData MessageChannel TextDecoderStream
    TextEncoderStream URLPattern WebSocket`
      .split(/\s+/)
      .map((name) => [name, []]),
  ),
}

export function pureModuleName(specifier: string): string | undefined {
  const name = specifier.replace(/^node:/, '').replace(/^path\/posix$/, 'path')
  return Object.hasOwn(pureModules, name) ? name : undefined
}

const importStatement = /^import (?:([\w$\s,*{}]+) from )?"([^"\n]+)";$/gm
const requireCall = /(?<!function )\b__require\("([^"\n]+)"\)/g
const loadsAtRunTime =
  /(?<![\w$.])import\(|(?<!function )\b__require\(|__cordon_file\d*\.resolve|__cordon_createRequire/
const markedUse = /(typeof )?__uses\.(module|global)\.(\w+)((?:\??\.[\w$]+)*)/g

/** `code` is a bundle in which only Node's own modules are left as imports; `imports` lists them. */
export async function chooseCell(code: string, imports: string[]): Promise<CellKind> {
  // A program's pipes are Node's streams.
  const pipes = /\bsubprocess\b/.test(code) && /\bstd(in|out|err): ["'`]pipe/.test(code)
  if (pipes || !imports.every(pureModuleName)) return 'worker'

  // Each name of interest is left unbound and replaced by a marker. esbuild knows the scopes, so that a string, a
  // property or a local variable of the same name is not mistaken for it.
  const define: Record<string, string> = {}
  for (const name of Object.keys(partialGlobals)) {
    for (const holder of ['', 'globalThis.', 'global.']) define[holder + name] = `__uses.global.${name}`
  }
  const unbound = code
    .replace(importStatement, (_statement, clause: string = '', specifier: string) => {
      for (const [local, member] of bindingsOf(clause)) {
        define[local] = `__uses.module.${pureModuleName(specifier)}${member}`
      }
      return ''
    })
    .replace(requireCall, (_call, specifier: string) => `__uses.module.${pureModuleName(specifier)}`)
    .replace(/^export \{([^}]*)\};$/gm, (_statement, list: string) => `__exports(${list.replace(/ as [^,]+/g, '')});`)
  // The replacements above can garble a bundle that holds source code in a template literal.
  const scan = await transform(unbound, { define, minifyWhitespace: true, legalComments: 'none' }).catch(() => {})
  if (!scan || loadsAtRunTime.test(scan.code)) return 'worker'

  for (const [, isTypeTest, origin, name = '', chain = ''] of scan.code.matchAll(markedUse)) {
    const members = `${chain.replaceAll('?', '')}.`
    const offered = (origin === 'module' ? pureModules : partialGlobals)[name] ?? []
    const isWholeUseFine = isTypeTest || (origin === 'module' && wholeModules.includes(name))
    const works = chain === '' ? isWholeUseFine : offered.some((member) => members.startsWith(`.${member}.`))
    if (!works) return 'worker'
  }
  return 'isolate'
}

/** The local names that an import clause binds, each with the member that it stands for (`''` for the module). */
function bindingsOf(clause: string): [string, string][] {
  const [whole = '', named = ''] = clause.split(/[{}]/)
  const split = (list: string): string[][] =>
    (list.match(/[^,\s][^,]*/g) ?? []).map((binding) => binding.trim().split(' as '))
  return [
    ...split(whole).map((names): [string, string] => [names.at(-1)!, '']),
    ...split(named).map((names): [string, string] => [names.at(-1)!, names[0] === 'default' ? '' : `.${names[0]}`]),
  ]
}
