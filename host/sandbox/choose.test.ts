import { once } from 'node:events'
import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { dirname, join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { describeDocker, dockerEnv, noDockerEnv } from '../../tests/support/docker.ts'
import { scene } from './fixtures/scene.ts'
import { shellIn } from './fixtures/shell.ts'
import { allGuarantees, chooseBackend, diagnoseBackends, startUnconfined } from './index.ts'
import { probe } from './probe.ts'
import { findHostProgram } from './runtime.ts'

const bwrap = findHostProgram('bwrap', process.env, '/nonexistent')!
const noSandbox = (message: RegExp) => ({ name: 'UserError', exitCode: 4, message: expect.stringMatching(message) })

/** A scene whose only bwrap is this script. */
function withBwrap(script: string, folder = 'programs') {
  const found = scene({ env: noDockerEnv })
  found.env.PATH = dirname(found.write(`${folder}/bwrap`, `#!/bin/sh\n${script}\n`, 0o755))
  return { ...found, choose: () => chooseBackend({ ...found.options, required: allGuarantees }) }
}

test('with no backend it names both remedies, on one line', async () => {
  const { options, env } = scene({ env: noDockerEnv })
  env.PATH = ''
  await expect(chooseBackend({ ...options, required: allGuarantees })).rejects.toMatchObject(
    noSandbox(/^No working sandbox\. docker: .*start Docker.* bwrap: .*install bubblewrap.*$/),
  )
})

test('a bubblewrap that the kernel refuses is quoted with the remedy, and is tried again once mended', async () => {
  const { choose, write } = withBwrap('echo "bwrap: setting up uid map: Permission denied" >&2; exit 1')
  await expect(choose()).rejects.toMatchObject(
    noSandbox(/uid map: Permission denied; allow unprivileged user namespaces/),
  )
  write('programs/bwrap', `#!/bin/sh\nexec ${bwrap} "$@"`)
  expect((await choose()).name).toBe('bwrap')
})

test('a proof is kept, leaves nothing in the workspace, and is dropped when a start fails', async () => {
  const { choose, root, workspace, write, spec } = withBwrap(`echo >> "$0.calls"; exec ${bwrap} "$@"`)
  await choose()
  const backend = await choose()
  expect(readFileSync(join(root, 'programs/bwrap.calls'), 'utf8')).toBe('\n')
  expect(readdirSync(workspace)).toEqual([])
  write('programs/bwrap', '#!/bin/sh\necho "no namespaces" >&2; exit 1')
  await expect(backend.start(spec())).rejects.toMatchObject(noSandbox(/did not start: no namespaces/))
  await expect(choose()).rejects.toMatchObject(noSandbox(/No working sandbox/))
})

test('a bwrap in the workspace is never run', async () => {
  const { choose, workspace } = withBwrap(`echo > "$0.ran"; exec ${bwrap} "$@"`, 'project/bin')
  await expect(choose()).rejects.toMatchObject(noSandbox(/bwrap is not on PATH/))
  expect(existsSync(join(workspace, 'bin/bwrap.ran'))).toBe(false)
})

test('the probe rejects a backend that does not keep its word', async () => {
  const { options } = scene({ env: noDockerEnv })
  const claiming = (...guarantees: (typeof allGuarantees)[number][]) =>
    probe({ name: 'liar', guarantees, start: startUnconfined }, options)
  await claiming()
  await expect(claiming('files')).rejects.toThrow('can read files outside')
  await expect(claiming('network')).rejects.toThrow("can reach the host's network")
  await expect(claiming('processes')).rejects.toThrow("sees the host's processes")
})

test('the probe notices a backend that shows another folder as the workspace', async () => {
  const { options, write, workspace, start } = scene({ env: noDockerEnv })
  const source = dirname(write('elsewhere/file', ''))
  const misplaced: typeof start = (spec) =>
    start({ ...spec, mounts: spec.mounts.map((mount) => (mount.target === workspace ? { ...mount, source } : mount)) })
  await expect(probe({ name: 'remote', guarantees: [], start: misplaced }, options)).rejects.toThrow('a marker file')
})

test('no confinement takes an explicit request, and a policy that requires nothing', async () => {
  const { options, spec, write } = scene({ env: noDockerEnv })
  await expect(chooseBackend({ ...options, requested: 'none', required: ['files'] })).rejects.toMatchObject(
    noSandbox(/does not guarantee files/),
  )
  const backend = await chooseBackend({ ...options, requested: 'none', required: [] })
  const shell = shellIn(await backend.start(spec()))
  onTestFinished(shell.kill)
  expect(await shell.run(`touch ~/note && cat ${write('canary', 'seen')}`)).toBe('seen')
})

test.each([
  [{ requested: 'jail' }, 'Choose one of: docker, bwrap, landlock'],
  [{ requested: 'bwrap', image: 'developer' }, 'does not run images'],
])('%j is bad usage', async (flags, message) => {
  const { options } = scene({ env: noDockerEnv })
  await expect(chooseBackend({ ...options, ...flags, required: [] })).rejects.toMatchObject({
    exitCode: 2,
    message: expect.stringContaining(message),
  })
})

test('a requested backend never falls back to another', async () => {
  const { options } = scene({ env: noDockerEnv })
  await expect(chooseBackend({ ...options, requested: 'docker', required: [] })).rejects.toMatchObject(
    noSandbox(/no engine answers/),
  )
})

test('a workspace reached through a link is proved like any other', async () => {
  const { options, root, workspace } = scene({ env: noDockerEnv })
  symlinkSync(workspace, join(root, 'link'))
  expect(await diagnoseBackends({ ...options, workspace: join(root, 'link') })).toEqual([
    { name: 'docker', ok: false, problem: expect.stringContaining('DOCKER_HOST') },
    { name: 'bwrap', ok: true, guarantees: allGuarantees },
    expect.objectContaining({ name: 'landlock' }),
  ])
})

describeDocker('with an engine', () => {
  const engine = async () => {
    const { default: Docker } = await import('dockerode')
    return new Docker({ socketPath: dockerEnv.DOCKER_HOST!.replace('unix://', '') })
  }

  /** The name of an image in a registry that has none. */
  async function missingImage() {
    const registry = createServer((_request, response) => response.writeHead(404).end())
    await once(registry.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => void registry.close())
    return `127.0.0.1:${(registry.address() as AddressInfo).port}/missing`
  }

  test('an image that cannot be built leads to bubblewrap, and says so', async () => {
    const { options } = scene({ env: { ...dockerEnv, CORDON_BASE_IMAGE: await missingImage() } })
    const lines: string[] = []
    const backend = await chooseBackend({ ...options, required: [], progress: (line) => lines.push(line) })
    expect(backend.name).toBe('bwrap')
    expect(lines[0]).toContain('Preparing the sandbox image')
    expect(lines.at(-1)).toMatch(/Using the bwrap sandbox instead of docker: cannot get the image.*CORDON_BASE_IMAGE/)
  })

  test('a named image that cannot be pulled is an error', async () => {
    const { options } = scene({ env: dockerEnv })
    await expect(chooseBackend({ ...options, image: await missingImage(), required: [] })).rejects.toMatchObject(
      noSandbox(/cannot get the image.*--image/),
    )
  })

  test('a named image is used, and a container is gone once it has ended', async () => {
    const { options, spec } = scene({ env: dockerEnv })
    await chooseBackend({ ...options, required: [] })
    const docker = await engine()
    const [image] = await docker.listImages({ filters: { reference: ['cordon-sandbox:base-*'] } })
    const backend = await chooseBackend({ ...options, image: image!.Id, required: [] })
    const sessionId = crypto.randomUUID()
    const containers = () =>
      docker.listContainers({ all: true, filters: { label: [`cordon.sandbox=session ${sessionId}`] } })
    const confined = await backend.start(spec({ sessionId }))
    onTestFinished(confined.kill)
    expect(await containers()).toMatchObject([{ ImageID: image!.Id }])
    await confined.kill()
    expect(await containers()).toEqual([])
  })
})
