// DSH calls a plugin's remote methods from its browser half. Cordon loads none, so these only have to let it start.
export { Service as TypertRemoteService } from '../../kernel/index.ts'

/** A method decorator, with or without arguments. */
export function Remote(first?: unknown): (() => void) | undefined {
  return typeof first === 'function' ? undefined : () => {}
}

export { Remote as RemoteScope }

export function bindTypertRemote(service: object, serviceKey: string): object {
  return { service, serviceKey }
}
