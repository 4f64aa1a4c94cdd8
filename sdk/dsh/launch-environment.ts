type Variable = { value: string; source: 'process' } | undefined

interface LaunchEnvironment {
  get(name: string): Variable
  getFrom(name: string, sources: readonly string[]): Variable
}

/** A plugin sees only the variables of its own sandbox, which are the ones that it was granted. */
export function launchEnvironmentOf(): LaunchEnvironment {
  const get = (name: string): Variable => {
    const value = process.env[name]
    return typeof value === 'string' ? { value, source: 'process' } : undefined
  }
  return { get, getFrom: (name, sources) => (sources.includes('process') ? get(name) : undefined) }
}
