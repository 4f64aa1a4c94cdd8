// How a runner is started. This is all that the command line needs in order to start one before the rest has loaded.
import { compileCache, distPath } from '../paths.ts'
import type { Confined } from '../sandbox/types.ts'
import { startUnconfined } from '../sandbox/unconfined.ts'

export function runnerArgs({ holds, hidesWire }: { holds: 'any cell' | 'workers'; hidesWire?: boolean }): string[] {
  const flags = [
    // isolated-vm needs this, and it slows Node's start.
    ...(holds === 'workers' ? [] : ['--no-node-snapshot']),
    // Otherwise a command in the sandbox could open Node's debugger.
    '--disable-sigusr1',
    // Every cell has a heap of its own, and V8 would let the young part of each grow to tens of megabytes.
    '--max-semi-space-size=1',
  ]
  const options = [...(holds === 'workers' ? ['--prepare-worker'] : []), ...(hidesWire ? ['--hide-wire'] : [])]
  return [...flags, distPath('runner', 'main.js'), ...options]
}

/** How Node finds certificates, which a company's proxy or model server may depend on. */
const trustSettings = /^(NODE_EXTRA_CA_CERTS|NODE_USE_SYSTEM_CA|SSL_CERT_FILE|SSL_CERT_DIR)$/

/** Only shipped code runs here, and the model adapter needs the network, so it has no sandbox. It has no secrets either. */
export function launchBuiltins(env: NodeJS.ProcessEnv): Promise<Confined> {
  const passed = Object.entries(env as Record<string, string>).filter(([name]) => trustSettings.test(name))
  // glibc would otherwise keep the freed bodies of requests, in a pool for each thread.
  const malloc = { MALLOC_ARENA_MAX: '2', MALLOC_MMAP_THRESHOLD_: '65536' }
  const own = { ...Object.fromEntries(passed), ...malloc, NODE_COMPILE_CACHE: compileCache(env) }
  // The adapter is the slowest plugin to load, and nearly every profile has it.
  const nodeArgs = [...runnerArgs({ holds: 'any cell' }), `--prepare-worker=${distPath('plugins', 'llm-openai.js')}`]
  return startUnconfined({ nodeArgs, cwd: '/', env: own })
}
