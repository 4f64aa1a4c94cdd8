// How a sandbox ends when its supervisor has gone. A loopback server stands for the cluster's API.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { tmpdir } from 'node:os'
import { basename, join } from 'node:path'
import { json } from 'node:stream/consumers'
import { expect, onTestFinished, test } from 'vitest'
import { packageRoot } from '../../paths.ts'
import { Cluster } from './cluster.ts'
import { Courier } from './courier.ts'

function scratch() {
  const root = mkdtempSync(join(tmpdir(), 'cordon-orphans-'))
  onTestFinished(() => rmSync(root, { recursive: true }))
  return root
}

test('a courier stops its sandbox after ten minutes without a word, on a connection that is still open', async () => {
  const root = scratch()
  const clock = `import { mock } from 'node:test'
    mock.timers.enable({ apis: ['setTimeout'] })
    process.on('message', (ms) => (mock.timers.tick(ms), process.send('passed')))`
  const args = ['--import', `data:text/javascript,${encodeURIComponent(clock)}`]
  const child = spawn(process.execPath, [...args, join(packageRoot, 'isolates/courier/main.ts'), root], {
    stdio: ['pipe', 'pipe', 'ignore', 'ipc'],
  })
  onTestFinished(() => void child.kill('SIGKILL'))
  await new Courier({ input: child.stdin!, output: child.stdout! }).confirm()
  const isStopped = () => existsSync(join(root, 'signals/stop'))

  child.send(10 * 60 * 1000 - 1)
  await once(child, 'message')
  expect(isStopped()).toBe(false)
  child.send(1)
  expect([(await once(child, 'exit'))[0], isStopped()]).toEqual([1, true])
})

test('a pod is given a day to live, and a sweep deletes only those that have ended', async () => {
  const courier = (state: object) => ({ phase: 'Running', containerStatuses: [{ name: 'courier', state }] })
  const items = Object.entries({
    expired: { phase: 'Failed', reason: 'DeadlineExceeded' },
    abandoned: courier({ terminated: { exitCode: 1 } }),
    working: courier({ running: {} }),
    starting: { phase: 'Pending' },
  }).map(([name, status]) => ({ metadata: { name }, status }))
  const seen = { created: {} as unknown, selector: '', deleted: [] as string[] }
  const api = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url!, 'http://localhost')
    if (request.method === 'POST') seen.created = await json(request)
    if (request.method === 'GET') seen.selector = searchParams.get('labelSelector')!
    if (request.method === 'DELETE') seen.deleted.push(basename(pathname))
    response.writeHead(200, { 'content-type': 'application/json', connection: 'close' })
    response.end(JSON.stringify({ metadata: { name: 'new' }, items }))
  })
  await once(api.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void api.close())
  const server = `http://127.0.0.1:${(api.address() as AddressInfo).port}`
  const kubeconfig = join(scratch(), 'config')
  writeFileSync(
    kubeconfig,
    JSON.stringify({
      clusters: [{ name: 'test', cluster: { server, 'insecure-skip-tls-verify': true } }],
      users: [{ name: 'test', user: {} }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      'current-context': 'test',
    }),
  )
  const cluster = new Cluster({ kubeconfigs: [kubeconfig], namespace: 'sandboxes', image: 'image' })

  await cluster.open({ label: 'test', uid: 10_000, limits: { memoryMb: 64, cpus: 1, processes: 8 }, mounts: [] })
  await cluster.sweep()
  expect(seen.created).toMatchObject({
    metadata: { labels: Object.fromEntries([seen.selector.split('=')]) },
    spec: { activeDeadlineSeconds: 24 * 60 * 60 },
  })
  expect(seen.deleted.sort()).toEqual(['abandoned', 'expired'])
})
