// The Kubernetes backend: one pod for each sandbox.
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { delimiter, join, resolve } from 'node:path'
import { createInterface } from 'node:readline'
import { allGuarantees } from '../types.ts'
import type { BackendDriver, BackendOptions, Confined } from '../types.ts'
import type { Cluster, ClusterSettings } from './cluster.ts'
import { startRemote } from './start.ts'

interface Prepared {
  settings: ClusterSettings
  isolatesNetwork: boolean
}

/** Listens, and says of each address that it is given whether something listens there too. */
const neighbour = `net.createServer((socket) => socket.destroy()).listen(8080, async () => {
  for await (const host of readline.createInterface({ input: process.stdin })) {
    const socket = net.connect({ host, port: 8080, signal: AbortSignal.timeout(3000) })
    console.log(await events.once(socket, 'connect').then(() => true, () => false))
  }
})`

async function connect(settings: ClusterSettings): Promise<Cluster> {
  return new (await import('./cluster.ts')).Cluster(settings)
}

/** A cluster accepts a NetworkPolicy whether or not it enforces one, so two pods try it. */
async function enforcesPolicies(cluster: Cluster, options: BackendOptions): Promise<boolean> {
  const limits = { memoryMb: 256, cpus: 1, processes: 64 }
  const spec = { label: 'probe', nodeArgs: ['-e', neighbour], cwd: '/', env: {}, mounts: [], limits, toolchains: false }
  const started: Confined[] = []
  async function start(): Promise<{ address: string; reaches(address: string): Promise<boolean> }> {
    let site: Awaited<ReturnType<Cluster['open']>> | undefined
    const pod = await startRemote(spec, options, async (order) => (site = await cluster.open(order)))
    started.push(pod)
    const lines = createInterface({ input: pod.output })
    async function reaches(address: string): Promise<boolean> {
      pod.input.write(`${address}\n`)
      const line = await Promise.race([once(lines, 'line'), pod.exited])
      if (!Array.isArray(line)) throw new Error(`the probe ended early: ${line.stderr}`)
      return line[0] !== 'false'
    }
    const address = await site!.address()
    // Otherwise the other pod's failure would prove nothing.
    if (!address || !(await reaches('127.0.0.1'))) throw new Error('a pod has no address, or cannot reach itself')
    return { address, reaches }
  }
  const starting = [start(), start()] as const
  try {
    const [one, other] = await Promise.all(starting)
    return !(await one.reaches(other.address))
  } finally {
    await Promise.allSettled(starting)
    await Promise.all(started.map((pod) => pod.kill()))
  }
}

export const kubernetesDriver: BackendDriver<Prepared> = {
  async locate({ env, image }) {
    if (!image)
      throw new Error(
        'it needs an image that the cluster can pull; build sandbox-images/remote and name it with --image',
      )
    const named = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? []
    const files = named.length > 0 ? named : env.HOME ? [join(env.HOME, '.kube', 'config')] : []
    const kubeconfigs = files.map((file) => resolve(file)).filter((file) => existsSync(file))
    if (kubeconfigs.length === 0 && (named.length > 0 || !env.KUBERNETES_SERVICE_HOST)) {
      throw new Error('there is no cluster to use; set KUBECONFIG to a file that exists')
    }
    const namespace = env.CORDON_KUBERNETES_NAMESPACE || 'cordon-sandboxes'
    const runtimeClassName = env.CORDON_KUBERNETES_RUNTIME_CLASS || undefined
    // The same files can name another cluster tomorrow, which a proof for this one says nothing about.
    const { server } = await connect({ kubeconfigs, namespace, image })
    return JSON.stringify({ kubeconfigs, namespace, image, runtimeClassName, server })
  },
  async prepare(location, options) {
    const settings = JSON.parse(location) as ClusterSettings
    const cluster = await connect(settings)
    const isolatesNetwork = (await cluster.deniesEgress()) && (await enforcesPolicies(cluster, options))
    if (!isolatesNetwork) {
      options.progress?.(
        `Pods in ${settings.namespace} can use the network. Give it the deny-all NetworkPolicy, none that allows egress, and a network plugin that enforces it.`,
      )
    }
    return { settings, isolatesNetwork }
  },
  create({ settings, isolatesNetwork }, options) {
    let connected: Promise<Cluster> | undefined
    async function connectAndSweep(): Promise<Cluster> {
      const cluster = await connect(settings)
      cluster.sweep().catch(() => {}) // Whatever is wrong also stops the pod that is about to start.
      return cluster
    }
    return {
      name: 'kubernetes',
      copiesFiles: true,
      guarantees: allGuarantees.filter((guarantee) => guarantee !== 'network' || isolatesNetwork),
      start: (spec) =>
        startRemote(spec, options, async (order) => {
          const cluster = await (connected ??= connectAndSweep())
          if (isolatesNetwork && !(await cluster.deniesEgress())) {
            throw new Error(`the NetworkPolicies of ${settings.namespace} no longer deny all egress`)
          }
          return cluster.open(order)
        }),
    }
  },
  remedy(failure) {
    if (/RuntimeClass/i.test(failure)) return 'set CORDON_KUBERNETES_RUNTIME_CLASS to one that the cluster has'
    if (/image/i.test(failure)) return 'name an image built from sandbox-images/remote that the cluster can pull'
    if (/forbidden|not found|NetworkPolicies|403/.test(failure))
      return 'apply examples/kubernetes/sandboxes.yml, and use its Role'
    return 'check that `kubectl get pods` works in the namespace, and see its events'
  },
}
