// The backends that work on copies are tested only under `scripts/private-cluster.sh run`, which sets these variables.
import { execFileSync } from 'node:child_process'
import { describe } from 'vitest'
import { dockerEnv, noDockerEnv } from './docker.ts'

const { CORDON_TEST_KUBECONFIG, CORDON_TEST_ADMIN_KUBECONFIG, CORDON_TEST_KUBECTL, CORDON_TEST_REMOTE_IMAGE } =
  process.env

export interface RemoteBackend {
  name: string
  image: string
  env: Record<string, string>
}

const image = CORDON_TEST_REMOTE_IMAGE!

export const cluster: RemoteBackend = {
  name: 'kubernetes',
  image,
  env: { ...noDockerEnv, KUBECONFIG: CORDON_TEST_KUBECONFIG! },
}

export const describeCluster = describe.runIf(CORDON_TEST_KUBECONFIG)

export function describeRemoteBackends(title: string, body: (backend: RemoteBackend) => void) {
  describeCluster(`${title} (kubernetes)`, () => body(cluster))
  describe.runIf(image)(`${title} (docker-remote)`, () => body({ name: 'docker-remote', image, env: dockerEnv }))
}

/** As the test cluster's administrator. */
export function kubectl(args: string[], input?: string): string {
  const flags = ['--kubeconfig', CORDON_TEST_ADMIN_KUBECONFIG!, '--cache-dir', `${CORDON_TEST_ADMIN_KUBECONFIG}.cache`]
  return execFileSync(CORDON_TEST_KUBECTL!, [...flags, ...args], { input, encoding: 'utf8', stdio: 'pipe' }).trim()
}
