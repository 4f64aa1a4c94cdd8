// Which methods of a class are remote. A plugin's bundle and its cell each have a copy of this file.

export interface RemoteMark {
  method: string
  exportName?: string
  invocation: { kind: 'direct' } | { kind: 'context'; context: string }
}

const marks = Symbol.for('cordon.remoteMarks')

type Marked = { [marks]?: RemoteMark[] }

export function remoteMethods(service: object): RemoteMark[] {
  return (service as Marked)[marks] ?? []
}

export function markRemote(service: object, mark: RemoteMark): void {
  const others = remoteMethods(service).filter(({ method }) => method !== mark.method)
  Object.defineProperty(Object.getPrototypeOf(service), marks, { value: [...others, mark], configurable: true })
}
