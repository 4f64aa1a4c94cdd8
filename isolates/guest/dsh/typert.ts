// A plugin's remote methods, each at the route /api/NAMESPACE/METHOD. They come from the marks on a service's class, or
// from a manifest that the plugin registers or exports, which also has schemas.
import type { Context } from '../../../kernel/index.ts'
import type { Api, Off } from '../../../sdk/contracts/define.ts'
import type { connection } from '../../../sdk/contracts/web-server.ts'
import { remoteMethods, type RemoteMark } from '../../../sdk/dsh/remote-marks.ts'
import type { RemoteBinding } from '../../../sdk/dsh/typert-protocol.ts'
import { answeringCalls } from '../facades/json-calls.ts'
import { packageManifest } from './package-manifest.ts'

type Members = Record<string, unknown>

interface Codec {
  schema?: { parse(value: unknown): unknown }
}

interface Parameter {
  /** Its key in the call's `args`. */
  wire: string
  /** The kind of object that the value is the id of. */
  lookup?: string
  codec?: Codec
}

interface Invocation {
  service: string
  namespace: string
  method: string
  implementation?: string
  invocation: { kind: string; context?: string; wire?: string }
  parameters: Parameter[]
  /** Present if the call's signal is the last argument. */
  cancellation?: object
  result?: Codec
}

export interface Typert {
  register(manifest: { invocations?: Invocation[] }): Off
  /** Serves the remote methods of a service, for as long as `ctx` lasts. */
  serve(ctx: Context, binding: RemoteBinding): void
}

const lookups = ['agent', 'session']

export function typert(root: Context): Typert {
  /** The first of each endpoint's descriptions is the one in force. */
  const endpoints = new Map<string, { described: Invocation[]; off?: Off }>()

  function route(endpoint: string): Off | undefined {
    const respond = answeringCalls(root, '/api', (_, payload, signal) =>
      Promise.try(() => invoke(root, endpoints.get(endpoint)!.described[0]!, Object(payload).args, signal)).then(
        (value) => ({ ok: true, value }),
        (error) => ({ ok: false, error: { code: 'internal', message: String(error?.message ?? error), details: {} } }),
      ),
    )
    // Without the grant there is none, and the rest of the plugin still works.
    const routes = root.get('connection') as Api<typeof connection> | undefined
    return routes?.register({ kind: 'exact', path: `/api/${endpoint}`, respond })
  }

  function add(invocation: Invocation, place: 'push' | 'unshift'): Off {
    const endpoint = `${invocation.namespace}/${invocation.method}`
    const served = endpoints.get(endpoint) ?? { described: [], off: route(endpoint) }
    endpoints.set(endpoint, served)
    served.described[place](invocation)
    return () => {
      served.described.splice(served.described.indexOf(invocation), 1)
      if (served.described.length === 0 && endpoints.delete(endpoint)) served.off?.()
    }
  }

  return {
    register(this: { ctx: Context }, { invocations = [] }) {
      return this.ctx.effect(() => invocations.values().map((each) => add(each, 'unshift')), 'typert.register()')
    },
    serve(ctx, binding) {
      const listed = exportedInvocations(root).filter(({ service }) => service === binding.serviceKey)
      const marked = remoteMethods(binding.service).map((mark) => describe(binding, mark))
      for (const invocation of [...listed, ...marked]) ctx.effect(() => add(invocation, 'push'))
    },
  } as Typert
}

function exportedInvocations({ baseUrl, logger }: Context): Invocation[] {
  try {
    return Object(packageManifest(baseUrl)).invocations ?? []
  } catch (error) {
    logger.warn(`Skipped a part of the plugin: its typert manifest did not load: ${(error as Error).message}`)
    return []
  }
}

/** Without a manifest, a call's keys are the names of the method's parameters. */
function describe({ service, serviceKey, namespace }: RemoteBinding, mark: RemoteMark): Invocation {
  const list = /\(([^)]*)\)/.exec(String((service as Members)[mark.method]))?.[1] ?? ''
  const names = list.split(',').flatMap((each) => /[\w$]+/.exec(each) ?? [])
  const hasSignal = unnumbered(names.at(-1) ?? '') === 'signal'
  const parameters = names.slice(0, hasSignal ? -1 : undefined).map((name) => {
    const lookup = lookups.find((each) => each === unnumbered(name))
    return lookup ? { wire: `${lookup}Id`, lookup } : { wire: name }
  })
  return {
    ...{ service: serviceKey, namespace, method: mark.exportName ?? mark.method, implementation: mark.method },
    ...{ invocation: mark.invocation, parameters, cancellation: hasSignal ? {} : undefined },
  }
}

/** The bundler numbers a parameter whose name is taken. */
function unnumbered(name: string): string {
  return name.replace(/\d+$/, '')
}

function lookUp(root: Context, kind: string, id: unknown): unknown {
  if (!lookups.includes(kind)) throw new Error(`The lookup "${kind}" of typert is not supported by Cordon`)
  const agent = root.get('agents')?.get(String(id))
  if (!agent) throw new Error(`No open session has the id ${id}`)
  return kind === 'agent' ? agent : agent.session
}

async function invoke(root: Context, described: Invocation, args: Members, signal: AbortSignal): Promise<unknown> {
  const { service, method, implementation = method, invocation, parameters, cancellation, result } = described
  const { context, wire: scopeKey = `${context}Id` } = invocation
  if (typeof args !== 'object' || args === null) throw new Error('Send the arguments by name, as payload: { args: {} }')
  const keys = parameters.map(({ wire }) => (Object.hasOwn(args, wire) ? wire : unnumbered(wire)))
  const stray = Object.keys(args).find((key) => !keys.includes(key) && !(context && key === scopeKey))
  if (stray) throw new Error(`${method} has no parameter "${stray}". It has: ${keys.join(', ') || 'none'}`)
  const values = parameters.map(({ lookup, codec }, index) => {
    const given = args[keys[index]!]
    const value = codec?.schema ? codec.schema.parse(given) : given
    return lookup ? lookUp(root, lookup, value) : value
  })
  const ctx = context ? (lookUp(root, context, args[scopeKey]) as { ctx: Context }).ctx : root
  const receiver = ctx.get(service) as Record<string, (...args: unknown[]) => unknown> | undefined
  if (!receiver?.[implementation]) throw new Error(`Nothing provides ${service}.${implementation} now`)
  const value = await receiver[implementation](...values, ...(cancellation ? [signal] : []))
  return result?.schema ? result.schema.parse(value) : value
}
