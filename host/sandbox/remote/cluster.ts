// The pods of one namespace. This module loads the client library, so it is itself loaded only when it is needed.
import { setTimeout as delay } from 'node:timers/promises'
import { ApiException, CoreV1Api, KubeConfig, NetworkingV1Api } from '@kubernetes/client-node'
import type { V1ContainerState, V1NetworkPolicy, V1Pod } from '@kubernetes/client-node'
import { exitFromStatus } from '../exit.ts'
import type { Exit } from '../types.ts'
import { attach } from './attach.ts'
import type { Attached } from './attach.ts'
import { podFor, podLabel } from './pod.ts'
import type { PodSettings } from './pod.ts'
import type { Order, Shell, Site } from './start.ts'

export interface ClusterSettings extends PodSettings {
  /** None for the account of the pod that Cordon runs in. */
  kubeconfigs: string[]
  namespace: string
}

const pollMs = 200
const answerMs = 30_000
/** Long enough to pull an image, or for a node to be added. */
const startDeadlineMs = 5 * 60 * 1000
const exitDeadlineMs = 30_000
const hopeless = /ErrImage|ImagePullBackOff|InvalidImageName|ContainerConfigError|ContainerError/

/** Bounds a request, and gives the server's own sentence in place of the library's dump of the reply. */
function answer<T>(request: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error('the cluster did not answer')), answerMs)
    request
      .then(resolve, (cause: Error) => {
        const body = cause instanceof ApiException ? String(cause.body) : ''
        const said = /"message":("(?:[^"\\]|\\.)*")/.exec(body)?.[1]
        const why = (cause.cause as Error | undefined)?.message ?? cause.message
        reject(new Error(said ? (JSON.parse(said) as string) : `cannot use the cluster: ${why}`, { cause }))
      })
      .finally(() => clearTimeout(timer))
  })
}

function stateOf({ status }: V1Pod, container: string): V1ContainerState | undefined {
  const all = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])]
  return all.find(({ name }) => name === container)?.state
}

const hasEnded = (pod: V1Pod): boolean => pod.status?.phase === 'Failed' || pod.status?.phase === 'Succeeded'

export class Cluster {
  readonly #settings: ClusterSettings
  readonly #config = new KubeConfig()
  readonly #api: CoreV1Api

  constructor(settings: ClusterSettings) {
    this.#settings = settings
    const [first, ...others] = settings.kubeconfigs
    // The library's own search ends at an unauthenticated port on this machine.
    if (first) this.#config.loadFromFile(first)
    else this.#config.loadFromCluster()
    for (const file of others) {
      const other = new KubeConfig()
      other.loadFromFile(file)
      this.#config.mergeConfig(other, true)
    }
    this.#api = this.#config.makeApiClient(CoreV1Api)
  }

  get server(): string | undefined {
    return this.#config.getCurrentCluster()?.server
  }

  async open(order: Order): Promise<Site & { address(): Promise<string | undefined> }> {
    const { namespace } = this.#settings
    const created = await answer(this.#api.createNamespacedPod({ namespace, body: podFor(order, this.#settings) }))
    const name = created.metadata!.name!
    const connections: Attached[] = []
    const shell = async (container: string): Promise<Shell> => {
      await this.#untilRunning(name, container)
      const attached = await answer(attach(this.#config, namespace, name, container))
      connections.push(attached)
      let exited: Promise<Exit> | undefined
      const exit = (): Promise<Exit> => attached.closed.then((stderr) => this.#exitOf(name, container, stderr))
      return {
        input: attached.input,
        output: attached.output,
        get exited() {
          return (exited ??= exit())
        },
      }
    }
    return {
      name: `pod ${name}`,
      loader: () => shell('loader'),
      courier: () => shell('courier'),
      sandbox: () => shell('sandbox'),
      address: async () => (await this.#read(name)).status?.podIP,
      remove: async () => {
        for (const connection of connections) connection.close()
        await this.#remove(name)
      },
    }
  }

  /** Deletes the pods of supervisors that were killed. Their couriers have ended, which a live one's never has. */
  async sweep(): Promise<void> {
    const { namespace } = this.#settings
    const { items } = await answer(this.#api.listNamespacedPod({ namespace, labelSelector: podLabel.join('=') }))
    const orphans = items.filter((pod) => hasEnded(pod) || stateOf(pod, 'courier')?.terminated)
    await Promise.all(orphans.map((pod) => this.#remove(pod.metadata!.name!)))
  }

  /** Whether the namespace's policies forbid every pod all traffic out. Policies add up, so none may allow any. */
  async deniesEgress(): Promise<boolean> {
    const { namespace } = this.#settings
    const { items } = await answer(
      this.#config.makeApiClient(NetworkingV1Api).listNamespacedNetworkPolicy({ namespace }),
    )
    const policies = items.filter(({ spec }) => spec?.policyTypes?.includes('Egress'))
    const coversAll = ({ spec }: V1NetworkPolicy): boolean =>
      Object.keys({ ...spec?.podSelector?.matchLabels, ...spec?.podSelector?.matchExpressions }).length === 0
    return policies.some(coversAll) && policies.every(({ spec }) => !spec?.egress?.length)
  }

  #read(name: string): Promise<V1Pod> {
    return answer(this.#api.readNamespacedPod({ namespace: this.#settings.namespace, name }))
  }

  /** A pod that cannot be deleted now ends by itself, and a later sweep finds it. */
  async #remove(name: string): Promise<void> {
    await answer(this.#api.deleteNamespacedPod({ namespace: this.#settings.namespace, name })).catch(() => {})
  }

  async #untilRunning(name: string, container: string): Promise<void> {
    for (const deadline = Date.now() + startDeadlineMs; ; await delay(pollMs)) {
      const pod = await this.#read(name)
      const { running, waiting, terminated } = stateOf(pod, container) ?? {}
      if (running) return
      if (terminated || hasEnded(pod) || hopeless.test(waiting?.reason ?? '') || Date.now() > deadline) {
        const unmet = pod.status?.conditions?.find(({ status }) => status === 'False')
        const { reason, message } = terminated ?? (pod.status?.reason ? pod.status : (waiting ?? unmet)) ?? {}
        throw new Error(`the pod did not start: ${[reason, message].filter(Boolean).join(': ') || 'no node took it'}`)
      }
    }
  }

  /** The stream does not carry the status, and the pod shows it a moment later. */
  async #exitOf(name: string, container: string, stderr: string): Promise<Exit> {
    for (const deadline = Date.now() + exitDeadlineMs; Date.now() < deadline; await delay(pollMs)) {
      const pod = await this.#read(name).catch(() => undefined)
      const terminated = pod && stateOf(pod, container)?.terminated
      if (terminated) return exitFromStatus(terminated.exitCode, stderr)
      if (!pod || hasEnded(pod)) break
    }
    return exitFromStatus(null, stderr)
  }
}
