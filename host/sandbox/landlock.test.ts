// What only the Landlock backend has to get right. scripts/check-container.sh runs it in a stock container.
import { once } from 'node:events'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { noDockerEnv } from '../../tests/support/docker.ts'
import { packageRoot } from '../paths.ts'
import { scene } from './fixtures/scene.ts'
import { shellIn } from './fixtures/shell.ts'
import { startUnconfined } from './index.ts'

const backend = { name: 'landlock', env: noDockerEnv }

describe.runIf(process.env.CORDON_TEST_LANDLOCK)('landlock', () => {
  test('refuses the sockets, shared memory and limits that would lead outside, all of which work without it', async () => {
    const { shell, spec, root, write } = scene(backend)
    const path = join(root, 'outside.sock')
    const server = createServer((socket) => socket.end())
    await once(server.listen(path), 'listening')
    onTestFinished(() => void server.close())
    const unconfined = shellIn(await startUnconfined(spec()))
    onTestFinished(unconfined.kill)
    const confined = await shell()
    for (const command of [
      `node -e "net.connect('${path}').resume()"`,
      `node -e "dgram.createSocket('udp4').on('listening', process.exit).bind(0, '127.0.0.1')"`,
      `prlimit --pid ${process.pid} --core`,
      ...['--shmem 1', '--queue', '--semaphore 1'].map((kind) => `ipcmk ${kind}`),
      `perl -e 'truncate "${write('outside', 'text')}", 0 or die $!'`,
    ]) {
      await unconfined.run(command)
      expect((await confined.attempt(command)).err, command).toMatch(/EACCES|Permission denied/)
    }
  })

  test("serves its own listener to blocking and other clients, and not to another sandbox's", async () => {
    const { shell } = scene(backend)
    const [first, second] = await Promise.all([shell(), shell({ sessionId: 'two' })])
    const serve = `s = http.createServer((_, reply) => reply.end('inside')).listen(0, () => console.log(String(s.address().port)))`
    const port = await first.run(`read -r port < <(node -e "${serve}" 2>/dev/null); echo $port`)
    expect(await first.run(`curl -sS localhost:${port}`)).toBe('inside')
    expect(
      await first.run(`exec 3<>/dev/tcp/127.0.0.1/${port}; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; tail -1 <&3`),
    ).toBe('inside')
    expect((await first.attempt(`exec 3<>/dev/tcp/127.0.0.2/${port}`)).err).toContain('unreachable')
    expect((await second.attempt(`curl -sS localhost:${port}`)).err).toMatch(/refused|connect to server/)
  })

  test('moves files between folders, and measures memory from outside', async () => {
    const { run, memoryBytes } = await scene(backend).shell()
    await run(`mkdir a b && touch a/file && node -e "fs.renameSync('a/file', 'b/file')"`)
    const before = (await memoryBytes())!
    await run(
      `read -r < <(node -e "kept = Buffer.alloc(100e6, 1); console.log(); setInterval(() => {}, 1e6)" 2>/dev/null)`,
    )
    expect((await memoryBytes())! - before).toBeGreaterThan(100e6)
  })

  test('does not start where a command could change what Cordon runs or obeys', async () => {
    const { shell, write } = scene(backend)
    const patch = { path: write('project/patch.yml', '[]'), write: false, isEssential: true }
    for (const grant of [patch, { path: packageRoot, write: true }]) {
      await expect(shell({ extraMounts: [grant] })).rejects.toThrow('which Cordon runs or obeys')
    }
    expect(await (await shell({ extraMounts: [patch], readOnly: true })).run('cat patch.yml')).toBe('[]')
  })
})
