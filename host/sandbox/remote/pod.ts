// What a sandbox's pod looks like. It meets the `restricted` Pod Security Standard.
import type { V1Container, V1Pod } from '@kubernetes/client-node'
import { volume } from '../../../isolates/courier/messages.ts'
import { waitingShell } from './scripts.ts'
import type { Order } from './start.ts'

export interface PodSettings {
  image: string
  runtimeClassName?: string
}

export const podLabel = ['app.kubernetes.io/name', 'cordon-sandbox'] as const

/** The cluster ends a pod after this long, whatever has become of Cordon. */
const lifeSeconds = 24 * 60 * 60

export function podFor({ label, uid, limits, mounts }: Order, { image, runtimeClassName }: PodSettings): V1Pod {
  const container = (name: string, memoryMb: number, cpus: number): V1Container => ({
    name,
    image,
    command: waitingShell,
    stdin: true,
    stdinOnce: true,
    // Without requests, a node would have to have all of the limits free.
    resources: { limits: { memory: `${memoryMb}Mi`, cpu: String(cpus) }, requests: { memory: '64Mi', cpu: '50m' } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
    volumeMounts: [{ name: 'files', mountPath: volume }],
  })
  const volumeMounts = mounts.map(({ subPath, target, write }) => ({
    name: 'files',
    subPath,
    mountPath: target,
    readOnly: !write,
  }))
  return {
    metadata: {
      generateName: 'cordon-',
      labels: Object.fromEntries([podLabel]),
      annotations: { 'cordon/label': label },
    },
    spec: {
      runtimeClassName,
      hostname: 'cordon',
      restartPolicy: 'Never',
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      activeDeadlineSeconds: lifeSeconds,
      terminationGracePeriodSeconds: 1,
      nodeSelector: { 'kubernetes.io/os': 'linux' },
      securityContext: {
        runAsNonRoot: true,
        runAsUser: uid,
        runAsGroup: uid,
        seccompProfile: { type: 'RuntimeDefault' },
      },
      volumes: [{ name: 'files', emptyDir: {} }],
      initContainers: [container('loader', 1024, 2)],
      containers: [
        container('courier', 1024, 2),
        { ...container('sandbox', limits.memoryMb, limits.cpus), volumeMounts },
      ],
    },
  }
}
