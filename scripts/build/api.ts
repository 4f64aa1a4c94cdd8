// Writes the services and events as TypeScript, for a model that is about to write a plugin. Signatures come from the
// contracts' schemas; comments, and the interfaces that facades give, from the contracts' text.
import { globSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { KindGuard, type TSchema } from '@sinclair/typebox'
import type { ApiEntry, ApiManual } from '../../host/generated/api.ts'
import { packageRoot } from '../../host/paths.ts'
import type { EventContract, Method, Methods, Signature, WireMark } from '../../sdk/contracts/define.ts'
import { eventContracts, objectContracts, serviceContracts } from '../../sdk/contracts/index.ts'
import { indent, typeOf, type Schema } from '../../sdk/schema-types.ts'

interface ContractFile {
  text: string
  exported: Record<string, unknown>
}

const wireTypes = { signal: 'AbortSignal', bytes: 'Uint8Array', nothing: 'void', history: undefined }

class Writer {
  readonly #files: ContractFile[]
  /** By a schema's JSON. */
  readonly #names = new Map<string, string>()
  readonly #declarations = new Map<string, string>()

  constructor(files: ContractFile[]) {
    this.#files = files
    const schemas = files
      .flatMap(({ exported }) => Object.entries(exported))
      .filter((entry): entry is [string, TSchema] => KindGuard.IsSchema(entry[1]) && /^[A-Z]/.test(entry[0]))
    const named = schemas.filter(([, schema]) => schema.properties || schema.anyOf).filter(([, { wire }]) => !wire)
    for (const [name, schema] of named.toReversed()) this.#names.set(JSON.stringify(schema), name)
    for (const [name, schema] of schemas) this.#declarations.set(name, `type ${name} = ${this.#type(schema, schema)}`)
    for (const [name, { state, methods }] of Object.entries(objectContracts)) {
      const members = this.#methods(methods).map(({ text }) => text)
      this.#declarations.set(name, `type ${name} = ${this.#type(state, state)} & {\n${indent(members.join('\n'))}\n}`)
    }
    for (const { text } of files) {
      for (const [declaration, name] of text.matchAll(
        /(?:^\/\*\*.*\*\/\n)?^export (?:interface (\w+)[^]*?^\}|type (\w+).*)$/gm,
      )) {
        const key = name ?? /type (\w+)/.exec(declaration)![1]!
        if (this.#declarations.has(key)) continue
        this.#declarations.set(
          key,
          declaration.replace(/^export /m, '').replace(/Api<typeof (\w+)>/g, 'MethodsOf<"$1">'),
        )
      }
    }
  }

  service(name: string, methods: Methods): ApiEntry {
    const members = this.#methods(methods)
    const face = new RegExp(`interface Context \\{[^}]*\\b${name}: ([A-Z]\\w+)\\n`).exec(this.#textOf(methods))?.[1]
    const lead = face ? [`// ctx.${name} is a ${face}. What that interface declares replaces the methods above.`] : []
    return { members, types: [...lead, ...this.#typesIn([...members.map(({ text }) => text), face].join())].join('\n') }
  }

  event(name: string, contract: EventContract): ApiEntry {
    const { mode, params, returns, listen: permission } = contract
    const answer =
      mode === 'stream-waterfall' ? `AsyncIterable<${this.#type(returns)}>` : `Awaitable<${this.#value(returns)}>`
    const all = [...this.#parameters(params), ...(mode.endsWith('waterfall') ? [`next: () => ${answer}`] : [])]
    const comment = commentOn(`'${name}'`, this.#files.map(({ text }) => text).join('\n'))
    const text = `${comment}ctx.on('${name}', (${all.join(', ')}) => ${answer}) // ${mode}; needs ${permission}`
    return { members: [{ name, permission, text }], types: this.#typesIn(text).join('\n') }
  }

  #methods(methods: Methods): ApiEntry['members'] {
    const source = this.#textOf(methods)
    return Object.entries<Method>(methods).map(([name, method]) => {
      const { mode, permission } = method
      const shape = mode === 'property' ? `: ${this.#value(method.returns)}` : this.#signature(method, ':')
      return { name, permission, text: `${commentOn(name, source)}${name}${shape} // needs ${permission}` }
    })
  }

  #signature({ mode, params, returns }: Signature, arrow: string, promise = 'Promise'): string {
    const value = this.#value(returns)
    const outcomes = {
      register: 'Off',
      async: `${promise}<${value}>`,
      stream: `AsyncIterable<${value}>`,
      notify: 'void',
    }
    return `(${this.#parameters(params).join(', ')})${arrow} ${outcomes[mode as 'async'] ?? value}`
  }

  #parameters(params: TSchema[]): string[] {
    return params.map((each, index) => `arg${index + 1}${KindGuard.IsOptional(each) ? '?' : ''}: ${this.#type(each)}`)
  }

  #value(schema: TSchema): string {
    return `${this.#type(schema)}${KindGuard.IsOptional(schema) ? ' | undefined' : ''}`
  }

  /** `declaring` is written out, where any other schema with a name is named. */
  #type(schema: TSchema, declaring?: Schema): string {
    return typeOf(schema, (part) => {
      const mark = part.wire as WireMark | undefined
      if (mark?.is === 'callback') return `(${this.#signature(mark.signature, ' =>', 'Awaitable')})`
      if (mark) return mark.is === 'object' ? mark.kind : wireTypes[mark.is]
      return part === declaring ? undefined : this.#names.get(JSON.stringify(part))
    })
  }

  #typesIn(text: string, seen = new Set<string>()): string[] {
    const code = text.replace(/\/\*\*.*?\*\//g, '')
    return Array.from(code.matchAll(/\b[A-Z]\w+/g), ([name]) => name).flatMap((name) => {
      const declaration = seen.has(name) ? undefined : this.#declarations.get(name)
      seen.add(name)
      return declaration ? [declaration, ...this.#typesIn(declaration, seen)] : []
    })
  }

  #textOf(methods: Methods): string {
    const holds = (value: unknown): boolean => value === methods || Object(value).methods === methods
    return this.#files.find(({ exported }) => Object.values(exported).some(holds))?.text ?? ''
  }
}

function commentOn(key: string, source: string): string {
  const comment = new RegExp(`(/\\*\\*.*\\*/)\\n *${key}: (method|event)\\(`).exec(source)?.[1]
  return comment ? `${comment}\n` : ''
}

export async function buildApi(outDir: string): Promise<void> {
  const paths = globSync(join(packageRoot, 'sdk', 'contracts', '*.ts')).filter((path) => !/\.test\.ts$/.test(path))
  const read = async (path: string): Promise<ContractFile> => ({
    text: readFileSync(path, 'utf8'),
    exported: await import(path),
  })
  const writer = new Writer(await Promise.all(paths.sort().map(read)))
  const manual: ApiManual = { service: {}, event: {} }
  for (const [name, methods] of Object.entries(serviceContracts)) manual.service[name] = writer.service(name, methods)
  for (const [name, contract] of Object.entries(eventContracts)) manual.event[name] = writer.event(name, contract)
  mkdirSync(outDir, { recursive: true })
  writeFileSync(join(outDir, 'api.json'), JSON.stringify(manual))
}
