// Runs under `scripts/private-cluster.sh run`, with only the rights that the shipped manifests give.
import { execFile, execFileSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, onTestFinished, test } from 'vitest'
import { eventually } from '../host/sandbox/fixtures/scene.ts'
import { bash, bin, Project } from './support/cli.ts'
import { dockerEnv } from './support/docker.ts'
import { program } from './support/generated.ts'
import { listener } from './support/listener.ts'
import { toolResults } from './support/model-server.ts'
import { cluster, describeCluster, describeRemoteBackends, kubectl, type RemoteBackend } from './support/remote.ts'

const flags = ({ name, image }: RemoteBackend) => ['--sandbox', name, '--image', image, '--policy', 'ci']
const inSandboxes = (...args: string[]) => kubectl(['-n', 'cordon-sandboxes', ...args])

/** Mounts a plugin that needs Node, whose tool tells where it runs. */
const whereabouts = (project: Project) =>
  project.plugin(
    'whereabouts',
    `import { execSync } from 'node:child_process'
    export const inject = ['tools']
    export const apply = (ctx) => ctx.tools.register({
      name: 'whereabouts', description: 'Tells where it runs.', parameters: { type: 'object' },
      output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
      execute: () => String(execSync('hostname')).trim() + ' ' + process.execPath,
    })`,
  )

function podsOf(project: Project) {
  const { items } = JSON.parse(inSandboxes('get', 'pods', '-o', 'json'))
  return items.filter((pod) => pod.metadata.annotations['cordon/label'] === `session ${project.sessionIds()[0]}`)
}

test('says what a cluster needs, before any request', async () => {
  const project = new Project()
  const noImage = await project.run([], { args: ['--sandbox', 'kubernetes'] })
  expect(noImage).toMatchObject({ code: 4, stderr: expect.stringContaining('--image') })
  const noCluster = await project.run([], { args: ['--sandbox', 'kubernetes', '--image', 'any'] })
  expect(noCluster).toMatchObject({ code: 4, stderr: expect.stringContaining('set KUBECONFIG') })
  expect(noCluster.model.requests).toEqual([])
  const doctor = await project.cordon(['doctor', '--sandbox', 'kubernetes', '--image', 'any'])
  expect(doctor).toMatchObject({ code: 4, stdout: expect.stringContaining('set KUBECONFIG') })
})

test('the remote image installs the versions that are tested', () => {
  const read = (path: string) => readFileSync(join(import.meta.dirname, '..', path), 'utf8')
  const { packages } = JSON.parse(read('package-lock.json'))
  const names = ['isolated-vm', 'node-pty', '@vscode/ripgrep']
  const versions = names.map((name) => `${name}@${packages[`node_modules/${name}`].version}`)
  expect(read('sandbox-images/remote/Dockerfile')).toContain(`PACKAGES='${versions.join(' ')}'`)
})

describeRemoteBackends('a run', (backend) => {
  test('works on a copy, survives its runner, and brings back what did not change here', async () => {
    const project = new Project({ 'in.txt': 'hello\n', 'both.txt': 'old' }, backend.env)
    const replies = [
      { calls: [bash('tr a-z A-Z < in.txt > out.txt; echo theirs > both.txt; ln -s /etc/passwd link')] },
      { calls: [{ name: 'grep', args: { pattern: 'HELLO' } }] },
      { calls: [bash('kill -9 -1')] },
      { calls: [bash('cat both.txt out.txt > last.txt')] },
      { text: 'done' },
    ]
    let cameBackEarly: boolean | undefined
    const { code, stderr, results } = await project.run(
      (_request, step) => {
        if (step === 1) {
          cameBackEarly = existsSync(join(project.workspace, 'out.txt'))
          project.write('both.txt', 'mine\n')
        }
        return replies[step]!
      },
      { args: flags(backend) },
    )
    expect(code, stderr).toBe(0)
    expect(cameBackEarly).toBe(false)
    expect(results[1]).toContain('out.txt')
    expect(results[2]).toContain('the sandbox has ended')
    expect(project.read('last.txt')).toBe('mine\nHELLO\n')
    expect(stderr).toContain('both.txt (changed on both sides)')
    expect(stderr).toContain('link (a link that leads out)')
  })

  test("runs a program and a third party's plugin there, and reaches only the allowed host", async () => {
    const project = new Project({}, backend.env)
    const [allowed, other] = await Promise.all([listener(), listener()])
    const command = `curl -sf ${allowed.address} > page; curl -sf ${other.address} >> page; true`
    const { code, stderr, results } = await project.calls(
      [program(`await tools.bash({ command: '${command}' }); return await tools.whereabouts({})`)],
      { args: [...flags(backend), ...whereabouts(project), '--preset', 'code', '--allow-host', allowed.address] },
    )
    expect([code, results], stderr).toEqual([0, [expect.stringMatching(/^cordon \/usr\/local\/bin\/node\s+\[Blocked/)]])
    expect([project.read('page'), other.connections]).toEqual(['canary-listener', 0])

    const doctor = await project.cordon(['doctor', ...flags(backend)])
    expect([doctor.code, doctor.stdout]).toEqual([0, expect.stringContaining(`runs can use ${backend.name}`)])
  })
})

describeCluster('as on macOS', () => {
  test('with no /proc and no flag, Cordon builds its image, and runs commands and plugins in Docker', async () => {
    const project = new Project({}, { ...dockerEnv, CORDON_BASE_IMAGE: cluster.image })
    const calls = [bash('echo "$(hostname) $(command -v node)" > made'), { name: 'whereabouts', args: {} }]
    const model = await project.model([{ calls }, { text: 'done' }])
    // The native package that the supervisor loads has to be this system's.
    const pretend = `if (require('node:worker_threads').isMainThread) {
      require('node:module').createRequire(${JSON.stringify(bin)})('fs-native-extensions')
      Object.defineProperty(process, 'platform', { value: 'darwin' })
    }`
    const node = [process.execPath, '--require', project.write('../darwin.cjs', pretend)]
    // Linux's loader finds Node's libraries through that one link.
    const hideProc = 'mount -t tmpfs none /proc && mkdir /proc/self && ln -s "$0" /proc/self/exe && exec "$0" "$@"'
    const { stderr } = await promisify(execFile)(
      'unshare',
      ['--mount', 'sh', '-c', hideProc, ...node, bin, 'run', ...whereabouts(project), 'do the task'],
      { cwd: project.workspace, env: project.env },
    )
    expect(stderr).toContain('sandbox: docker-remote')
    expect(project.read('made')).toBe('cordon /usr/local/bin/node\n')
    expect(toolResults(model.requests.at(-1)!)[1]).toBe('cordon /usr/local/bin/node')
  })
})

describeCluster('a cluster', () => {
  test('replaces a lost pod, and fails a turn whose last changes were lost', async () => {
    const project = new Project({}, cluster.env)
    const token = 'ls /var/run/secrets; env | grep KUBERNETES'
    const commands = [`touch lost; ${token}`, 'true', 'true', 'ls; echo replaced']
    const pods = []
    const { code, stderr, results } = await project.run(
      (_request, step) => {
        if (step === 1 || step === 4) {
          pods.push(podsOf(project)[0])
          inSandboxes('delete', 'pod', pods.at(-1).metadata.name)
        }
        return step < 4 ? { calls: [bash(commands[step]!)] } : { text: 'done' }
      },
      { args: flags(cluster) },
    )
    expect(results[0]).toContain('No such file')
    expect(results[0]).not.toContain('KUBERNETES')
    expect(results[1]).toContain(`pod ${pods[0].metadata.name} was lost`)
    expect(results[3].trim()).toBe('replaced')
    expect(code).toBe(1)
    expect(stderr).toContain('Check your files')
  })

  test('passes on the runtime class', async () => {
    const project = new Project({}, { ...cluster.env, CORDON_KUBERNETES_RUNTIME_CLASS: 'other' })
    const { code, stderr } = await project.run([], { args: flags(cluster) })
    expect(code).toBe(4)
    expect(stderr).toContain('RuntimeClass "other" not found')
  })

  test('admits the Indexed Job', () => {
    const file = join(import.meta.dirname, '../examples/kubernetes/indexed-job.yml')
    expect(kubectl(['apply', '--dry-run=server', '--warnings-as-errors', '-f', file])).toContain(
      'job.batch/tasks created',
    )
  })
})

// These open the cluster's network, or look at a pod that any other run would delete.
describeCluster('alone in a cluster', () => {
  test('ends the pod of a killed run, and the next run deletes it and leaves none of its own', async () => {
    const project = new Project({}, cluster.env)
    const model = await project.model([{ calls: [bash('true')] }, { hang: true }])
    const { child } = project.start(['run', ...flags(cluster), 'do the task'])
    await expect.poll(() => model.requests.length, { timeout: 240_000 }).toBe(2)
    child.kill('SIGKILL')
    await expect.poll(() => podsOf(project)[0].status.phase, { ...eventually, interval: 1000 }).toBe('Failed')
    expect((await project.calls([bash('true')], { args: [...flags(cluster), '--continue'] })).code).toBe(0)
    await expect.poll(() => podsOf(project), { ...eventually, interval: 1000 }).toEqual([])
  })

  test.each([
    [
      'allows egress',
      () => {
        const policy = {
          apiVersion: 'networking.k8s.io/v1',
          kind: 'NetworkPolicy',
          metadata: { name: 'open', namespace: 'cordon-sandboxes' },
        }
        kubectl(['apply', '-f', '-'], JSON.stringify({ ...policy, spec: { podSelector: {}, egress: [{}] } }))
        onTestFinished(() => void inSandboxes('delete', 'networkpolicy', 'open'))
      },
    ],
    [
      'is not enforced',
      () => {
        // The test cluster's stand-in for enforcement, in its own network namespace.
        const rule = (action: string) => void execFileSync('ip', ['rule', action, 'to', '10.88.0.0/24', 'blackhole'])
        rule('del')
        onTestFinished(() => rule('add'))
      },
    ],
  ])('does not promise a closed network where the policy %s', async (_name, open) => {
    open()
    const { code, stderr, model } = await new Project({}, cluster.env).run([], { args: flags(cluster) })
    expect([code, model.requests]).toEqual([4, []])
    expect(stderr).toContain('does not guarantee network')
  })
})
