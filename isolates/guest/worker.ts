// The entry point of a worker cell.
import { lstatSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { flushCompileCache, registerHooks } from 'node:module'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { format } from 'node:util'
import { runInThisContext } from 'node:vm'
import { parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads'
import { expose } from 'comlink'
import nodeEndpoint from 'comlink/dist/esm/node-adapter.mjs'
import { suppliedName } from '../../sdk/dsh/names.ts'
import type { Delivery } from '../runner/cell.ts'
import { reportAttempts } from './attempts.ts'
import { Guest } from './guest.ts'
import type { WorkerControl, WorkerData, WorkerPost } from './worker-link.ts'

const { messages, answers, answered, preload } = workerData as WorkerData

const guest = new Guest({
  send: (channel, text) => messages.postMessage([channel, text, false] satisfies WorkerPost),
  ask(channel, text) {
    Atomics.store(answered, 0, 0)
    messages.postMessage([channel, text, true] satisfies WorkerPost)
    Atomics.wait(answered, 0, 0)
    return receiveMessageOnPort(answers)!.message
  },
  defer: process.nextTick,
  library: (name) => runInThisContext(readFileSync(join(import.meta.dirname, '..', 'libraries', `${name}.js`), 'utf8')),
  format,
})

for (const [method, level] of Object.entries({
  debug: 'debug',
  log: 'info',
  info: 'info',
  warn: 'warn',
  error: 'error',
} as const)) {
  console[method as typeof level] = (...args: unknown[]) => guest.host.log(level, format(...args))
}
process.on('uncaughtException', (error) => guest.crash(error))
process.on('unhandledRejection', (error) => guest.host.log('warn', `A rejection was not handled: ${format(error)}`))

const control: WorkerControl = {
  load({ file, code }, env) {
    Object.assign(process.env, env)
    if (env.NODE_USE_ENV_PROXY && !file) useProxy(env)
    if (env.TMPDIR) prepareTemporaryFolder(env.TMPDIR)
    if (!file) supplyModules()
    if (!file) reportAttempts((attempt) => guest.host.attempt(attempt))
    const url = file ? pathToFileURL(file).href : `data:text/javascript;base64,${Buffer.from(code!).toString('base64')}`
    // A runner is killed, so Node never gets to write its cache at exit.
    guest.load(import(url).finally(flushCompileCache))
    messages.on('message', (deliveries: Delivery[]) => guest.receive(deliveries))
  },
}
expose(control, nodeEndpoint(parentPort!))
// A failure is reported by `load`, which gets the same module.
if (preload) import(pathToFileURL(preload).href).catch(() => {})

/** Node reads the proxy's variables only as a thread starts, which was before they were known. */
function useProxy(env: NodeJS.ProcessEnv): void {
  const http = process.getBuiltinModule('node:http') as { setGlobalProxyFromEnv?(env: NodeJS.ProcessEnv): void }
  http.setGlobalProxyFromEnv?.(env)
}

/** It lies in the plugin's home, which nothing else tidies. Another Cordon may be using the newer files. */
function prepareTemporaryFolder(folder: string): void {
  mkdirSync(folder, { recursive: true })
  const weekAgo = Date.now() - 7 * 24 * 3600 * 1000
  for (const path of readdirSync(folder).map((name) => join(folder, name))) {
    const changed = lstatSync(path, { throwIfNoEntry: false })?.mtimeMs
    if (changed && changed < weekAgo) rmSync(path, { recursive: true, force: true })
  }
}

/** For what the bundler could not see: a computed import, or a `require` that the plugin made itself. */
function supplyModules(): void {
  registerHooks({
    resolve(specifier, context, next) {
      const name = suppliedName(specifier)
      if (!name) return next(specifier, context)
      const file = specifier.endsWith('/package.json') ? 'package.json' : `${name}.js`
      return { url: new URL(`../libraries/modules/${file}`, import.meta.url).href, shortCircuit: true }
    },
  })
}
