// Tests use only the engine that CORDON_TEST_DOCKER_HOST names, never the machine's own.
import { describe, test } from 'vitest'

const { CORDON_TEST_DOCKER_HOST, CORDON_TEST_REQUIRE_DOCKER, CORDON_BASE_IMAGE } = process.env

/** Variables under which Cordon finds no engine. */
export const noDockerEnv = { DOCKER_HOST: 'unix:///dev/null/docker.sock' }

/** Variables under which Cordon finds the tests' engine, if there is one. */
export const dockerEnv: Record<string, string> = CORDON_TEST_DOCKER_HOST
  ? { DOCKER_HOST: CORDON_TEST_DOCKER_HOST, ...(CORDON_BASE_IMAGE && { CORDON_BASE_IMAGE }) }
  : noDockerEnv

/** A suite that needs an engine. Without one it is skipped, or fails where CORDON_TEST_REQUIRE_DOCKER is set, as in CI. */
export function describeDocker(title: string, body: () => void) {
  const remedy = 'set CORDON_TEST_DOCKER_HOST, or see scripts/private-docker.sh'
  if (CORDON_TEST_DOCKER_HOST) {
    describe(title, body)
  } else if (CORDON_TEST_REQUIRE_DOCKER) {
    test(title, () => {
      throw new Error(`These tests need a Docker engine: ${remedy}.`)
    })
  } else {
    process.stderr.write(`Skipping "${title}", which needs a Docker engine: ${remedy}.\n`)
    describe.skip(title, body)
  }
}

export interface TestBackend {
  /** The value for --sandbox. */
  name: 'bwrap' | 'docker' | 'landlock'
  /** Variables under which it is also the backend that Cordon chooses by itself. */
  env: Record<string, string>
}

/** The same suite once for each backend that confines. */
export function describeBackends(title: string, body: (backend: TestBackend) => void) {
  // Inside a stock container, where scripts/check-container.sh runs the conformance suite, no other works.
  if (process.env.CORDON_TEST_LANDLOCK)
    return void describe(`${title} (landlock)`, () => body({ name: 'landlock', env: noDockerEnv }))
  describe(`${title} (bwrap)`, () => body({ name: 'bwrap', env: noDockerEnv }))
  describeDocker(`${title} (docker)`, () => body({ name: 'docker', env: dockerEnv }))
}
