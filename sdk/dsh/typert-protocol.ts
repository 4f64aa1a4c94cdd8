// How a service says which of its methods a browser may call. Its cell serves them as routes of the plugin's own.
import { Service, type Context } from '../../kernel/index.ts'
import { markRemote, type RemoteMark } from './remote-marks.ts'

export { remoteMethods } from './remote-marks.ts'

type Decorator = (method: unknown, context: ClassMethodDecoratorContext<object> | string) => void

export interface RemoteBinding {
  service: object
  serviceKey: string
  namespace: string
}

export function bindTypertRemote(
  service: object,
  serviceKey: string,
  options: { namespace?: string } = {},
): RemoteBinding {
  return { service, serviceKey, namespace: options.namespace ?? serviceKey }
}

export abstract class TypertRemoteService extends Service {
  readonly typertRemote: RemoteBinding

  constructor(ctx: Context, serviceKey: string, options?: { namespace?: string }) {
    super(ctx, serviceKey)
    this.typertRemote = bindTypertRemote(this, this.name, options)
  }
}

function marking(invocation: RemoteMark['invocation'], exportName?: string): Decorator {
  return (target, context) => {
    // TypeScript's older decorators get the prototype and the name.
    if (typeof context === 'string')
      return markRemote(Object.create(target as object), { method: context, exportName, invocation })
    context.addInitializer(function () {
      markRemote(this, { method: String(context.name), exportName, invocation })
    })
  }
}

/** A method decorator, bare or with the name to call the method by. */
export function Remote(first: unknown, context?: Parameters<Decorator>[1]): Decorator | void {
  return context ? marking({ kind: 'direct' })(first, context) : marking({ kind: 'direct' }, first as string)
}

export function RemoteScope(context: string, exportName?: string): Decorator {
  return marking({ kind: 'context', context }, exportName)
}
