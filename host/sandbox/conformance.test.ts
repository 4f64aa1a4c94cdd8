// What every confining backend must do. A new backend joins by being listed in `describeBackends`.
import { spawn, spawnSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { chmodSync, existsSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { buffer, text } from 'node:stream/consumers'
import { describe, expect, onTestFinished, test } from 'vitest'
import { describeBackends } from '../../tests/support/docker.ts'
import { describeRemoteBackends } from '../../tests/support/remote.ts'
import { packageRoot } from '../paths.ts'
import { entriesOf, entryAt, textOf } from './files.ts'
import { eventually, scene, sleeper } from './fixtures/scene.ts'
import { shellArgs, shellIn } from './fixtures/shell.ts'
import { allGuarantees, chooseBackend, GitWatch, pluginSpec, startUnconfined } from './index.ts'

const repository = 'git init -q . && echo one > file && git add . && git commit -qm first'

describeBackends('a sandbox', conformance)
describeRemoteBackends('a sandbox', conformance)

/** A backend that needs an image is on another machine, and runs the image's Node. */
function conformance(backend: { name: string; env: Record<string, string>; image?: string }) {
  const isRemote = backend.image !== undefined
  const node = isRemote ? '/usr/local/bin/node' : process.execPath
  // Landlock denies what the others hide, and declares that it can neither protect Git nor set limits.
  const isLandlock = backend.name === 'landlock'
  const promised = allGuarantees.filter((guarantee) => !isLandlock || !['git', 'limits'].includes(guarantee))
  const [unwritable, tmp] = isLandlock ? ['Permission denied', '$TMPDIR'] : ['Read-only', '/tmp']

  test('is chosen, and declares its guarantees', async () => {
    const requested = isRemote ? backend.name : undefined
    const chosen = await chooseBackend({ ...scene(backend).options, requested, required: promised })
    expect(chosen).toMatchObject({ name: backend.name, guarantees: promised })
  })

  describe('stream', () => {
    test('carries megabytes of any bytes both ways, apart from stderr', async () => {
      const { start, spec } = scene(backend)
      const program = `process.stdin.on('data', () => console.error('noise')).pipe(process.stdout)`
      const echo = await start(spec({ nodeArgs: ['-e', program] }))
      const data = randomBytes(8 * 2 ** 20)
      echo.input.end(data)
      expect((await buffer(echo.output)).equals(data)).toBe(true)
      expect(await echo.exited).toMatchObject({ code: 0, signal: null, stderr: expect.stringContaining('noise') })
    })

    test('keeps what the program says at once, its status, and the end of its stderr', async () => {
      const { start, spec } = scene(backend)
      const program = `console.log('hello'); console.error('x'.repeat(50_000), 'last words'); process.exitCode = 7`
      const confined = await start(spec({ nodeArgs: ['-e', program] }))
      expect(await text(confined.output)).toBe('hello\n')
      const { code, signal, stderr } = await confined.exited
      expect([code, signal]).toEqual([7, null])
      expect(stderr).toMatch(/^x{1,5000} last words\n$/)
      confined.input.write('too late')
      await confined.kill()
    })

    test('reports a signal apart from a status', async () => {
      const { start, spec } = scene(backend)
      const confined = await start(spec({ nodeArgs: ['-e', `process.kill(process.pid, 'SIGTERM')`] }))
      expect(await confined.exited).toMatchObject({ code: null, signal: 'SIGTERM' })
    })

    test('can be ended while nobody reads its flood', async () => {
      const { start, spec } = scene(backend)
      const program = `const more = () => process.stdout.write(Buffer.alloc(65536), more); more()`
      const confined = await start(spec({ nodeArgs: ['-e', program] }))
      await once(confined.output, 'readable')
      await confined.kill()
      expect(await confined.exited).toMatchObject({ signal: 'SIGKILL' })
      expect(confined.output.readableLength).toBeLessThan(2 ** 20)
    })
  })

  describe('files', () => {
    test('shares the workspace at its host path, whatever that is called', async () => {
      const { shell, write, root } = scene(backend)
      const name = `a b,c:d"é`
      write(`${name}/in.txt`, 'from the host')
      const { run } = await shell({ workspace: join(root, name) })
      expect(await run('pwd')).toBe(join(root, name))
      await run('tr a-z A-Z < in.txt > out.txt')
      expect(readFileSync(join(root, name, 'out.txt'), 'utf8')).toBe('FROM THE HOST')
    })

    test('shows a file outside only once granted, also through a link, and writable only if granted so', async () => {
      const { shell, write, workspace } = scene(backend)
      const canary = write('outside/canary', 'secret')
      symlinkSync(canary, join(workspace, 'link'))
      const denied = await shell()
      for (const path of [canary, 'link', `/proc/1/root${canary}`]) {
        expect(await denied.attempt(`cat ${path}`)).toMatchObject({ ok: false, out: '' })
      }
      const reader = await shell({ sessionId: 'reader', extraMounts: [{ path: canary, write: false }] })
      expect(await reader.run('cat link')).toBe('secret')
      expect((await reader.attempt('echo changed > link')).err).toContain(unwritable)
      const writer = await shell({ sessionId: 'writer', extraMounts: [{ path: canary, write: true }] })
      await writer.run('echo changed > link')
      expect(readFileSync(canary, 'utf8')).toBe('changed\n')
    })

    test("hides the user's home and Cordon's state, and cannot change the system or the kernel's settings", async () => {
      const { shell, write } = scene(backend)
      const hidden = [write('user/.ssh/key', 'secret'), write('cordon/credentials.yml', 'KEY: secret')]
      const { run } = await shell()
      const matching = (flag: string, paths: string[]) =>
        run(`for path in ${paths.join(' ')}; do if [ ${flag} $path ]; then echo $path; fi; done`)
      if (isLandlock) {
        // It refuses when a file is opened, and not when a program asks whether it could be.
        const opening = (how: string, paths: string[]) =>
          run(`for path in ${paths.join(' ')}; do if true ${how} $path; then echo $path; fi; done`)
        expect(await opening('<', [...hidden, '/usr/bin/env'])).toBe('/usr/bin/env')
        expect(await opening('>>', [...hidden, '/tmp/new', '/usr/bin/new', '/etc/passwd', 'new'])).toBe('new')
        return
      }
      expect(await matching('-e', [...hidden, '/usr/bin/env'])).toBe('/usr/bin/env')
      const fixed = ['/', '/etc', '/etc/passwd', '/usr/bin', node, '/proc/sys/kernel/core_pattern']
      expect(await matching('-w', [...fixed, '/tmp'])).toBe('/tmp')
    })

    test('gives each session a home and a /tmp of its own, which outlast its sandbox', async () => {
      const { shell } = scene(backend)
      const first = await shell()
      await first.run(`echo kept | tee ~/note ${tmp}/note`)
      await first.kill()
      expect(await (await shell()).run(`cat ~/note ${tmp}/note`)).toBe('kept\nkept')
      expect(await (await shell({ sessionId: 'two' })).attempt(`cat ~/note ${tmp}/note`)).toMatchObject({ out: '' })
    })

    test('can hold the workspace read-only', async () => {
      const { shell, write } = scene(backend)
      write('project/file', 'text')
      const { run, attempt } = await shell({ readOnly: true })
      expect(await run(`cp file ${tmp}/copy && cat ${tmp}/copy`)).toBe('text')
      expect((await attempt('echo more >> file')).err).toContain(unwritable)
    })

    test('has Node, npm, ripgrep, Git and isolated-vm', async () => {
      const { run } = await scene(backend).shell()
      await run('npm --version && git --version && whoami && echo needle | rg needle')
      const isolatedVm = `createRequire('${packageRoot}/package.json')('isolated-vm')`
      const program = `new (require('module').${isolatedVm}.Isolate)().createContextSync().evalSync('6 * 7')`
      expect(await run(`${node} --no-node-snapshot -p "String(${program})"`)).toBe('42')
    })

    test('gives a plugin its package read-only, its own home and nothing else', async () => {
      const { start, write, root, home, workspace } = scene(backend)
      const [code, project] = [write('package/index.js', 'code'), write('project/file', 'work')]
      const pluginHome = join(home, 'plugins', 'sample')
      const plugin = { label: 'sample', nodeArgs: shellArgs, packageDir: join(root, 'package'), pluginHome, home }
      const { run, attempt } = shellIn(await start(pluginSpec(plugin)))
      await run(`cp ${code} ${tmp}/copy && cp ${tmp}/copy $DSH_HOME/copy`)
      expect(readFileSync(join(pluginHome, 'copy'), 'utf8')).toBe('code')
      expect((await attempt(`echo more >> ${code}`)).err).toContain(unwritable)
      expect((await attempt(`cat ${project}`)).ok).toBe(false)
      const granted = shellIn(await start(pluginSpec({ ...plugin, workspace: { path: workspace, write: false } })))
      expect(await granted.run('cat file')).toBe('work')
    })

    test("makes files that belong to the user and follow the user's umask", async ({ skip }) => {
      const { supervisor, onHost, write, root, workspace, env } = scene(backend)
      let user = { uid: process.getuid!(), gid: process.getgid!() }
      if (user.uid === 0) {
        const socket = entryAt(env.DOCKER_HOST!.replace('unix://', ''))
        user = { uid: 4321, gid: socket?.gid || 4321 }
        const reads = spawnSync(process.execPath, ['-e', 'fs.statSync(process.argv[1])', import.meta.filename], user)
        skip(reads.status !== 0, 'another user cannot read this checkout')
        env.KUBECONFIG &&= write('user/kubeconfig', readFileSync(env.KUBECONFIG, 'utf8'))
        onHost(`chown -R ${user.uid}:${user.gid} ${root}`)
      }
      chmodSync(workspace, 0o700)
      const { result, end } = await supervisor(
        { command: `touch made ~/made ${tmp}/made && whoami`, umask: 0o027 },
        user,
      )
      expect(result).toMatchObject({ ok: true, err: '' })
      expect(statSync(join(workspace, 'made'))).toMatchObject({ ...user, mode: 0o100640 })
      await end()
      expect(readdirSync(workspace)).toEqual(['made'])
    })
  })

  test('passes on only harmless variables, and none in any arguments', async () => {
    const { shell, env } = scene(backend)
    const [secret, zone] = [crypto.randomUUID(), crypto.randomUUID()]
    const { run } = await shell({ env: { ...env, DEEPSEEK_API_KEY: secret, UNLISTED: secret, TZ: zone } })
    const seen = await run('env; cat /proc/[0-9]*/environ; true')
    expect(seen).toContain(`TZ=${zone}`)
    expect(seen).not.toContain(secret)
    expect(entriesOf('/proc').filter(({ name }) => textOf(`/proc/${name}/cmdline`)?.includes(zone))).toEqual([])
  })

  test("has a loopback of its own, and cannot reach the host's", async () => {
    const { shell, spec } = scene(backend)
    const server = createServer((_request, response) => response.end('host'))
    await once(server.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => void server.close())
    const { port } = server.address() as AddressInfo
    const get = `node -e "fetch('http://localhost:${port}').then((reply) => reply.text()).then(console.log)"`
    const unconfined = shellIn(await startUnconfined(spec()))
    onTestFinished(unconfined.kill)
    expect(await unconfined.run(get)).toBe('host')

    const { run, attempt } = await shell()
    expect((await attempt(get)).err).toContain('ECONNREFUSED')
    // Its ports are the container's.
    if (isLandlock) await once(server.close(), 'close')
    expect(await run(`node -p "Object.keys(os.networkInterfaces()).join()"`)).toBe(
      backend.name === 'kubernetes' ? 'lo,eth0' : 'lo',
    )
    const serve = `http.createServer((_, reply) => reply.end('inside')).listen(${port}, '127.0.0.1', () => console.log())`
    await run(`read -r < <(node -e "${serve}" 2>/dev/null)`)
    expect(await run(get)).toBe('inside')
  })

  describe('processes', () => {
    test("sees its own and not the host's, and has no privileges", async () => {
      const outside = spawn('sleep', ['654'])
      onTestFinished(() => void outside.kill())
      const { run, attempt } = await scene(backend).shell()
      const commands = await run(`cat /proc/[0-9]*/cmdline | tr '\\0' ' '`)
      expect(commands).toContain(node)
      if (!isLandlock) expect(commands).not.toContain('sleep 654')
      else
        for (const how of ['kill -0 PID', 'cat /proc/PID/environ', 'ls /proc/PID/cwd/']) {
          expect((await attempt(how.replace('PID', '$BASHPID'))).ok, how).toBe(true)
          expect((await attempt(how.replace('PID', String(outside.pid)))).ok, how).toBe(false)
        }
      expect(await run('cat /proc/self/status')).toMatch(/CapPrm:\s+0+\nCapEff:\s+0+\n[^]*NoNewPrivs:\s+1/)
      expect((await attempt('unshare --user true')).err).toContain('unshare failed')
    })

    test('leaves no zombie of a thousand orphans', async () => {
      const { run } = await scene(backend).shell()
      await run('for _ in $(seq 1000); do (true &); done')
      await expect.poll(() => run(`cat /proc/[0-9]*/status | grep -c zombie; true`), eventually).toBe('0')
    })

    test('ends all of them when it is ended, detached ones too', async () => {
      const { command, count } = sleeper()
      const shell = await scene(backend).shell()
      await shell.run(`${command} & setsid ${command} &`)
      await expect.poll(count, eventually).toBe(2)
      await shell.kill()
      expect(count()).toBe(0)
      expect(await shell.memoryBytes()).toBeUndefined()
    })

    test('ends all of them when its program ends', async () => {
      const { command, count } = sleeper()
      const shell = await scene(backend).shell()
      await shell.run(`setsid ${command} &`)
      await expect.poll(count, eventually).toBe(1)
      await expect(shell.run('kill $PPID')).rejects.toThrow('SIGTERM')
      await expect.poll(count, eventually).toBe(0)
    })

    test("ends with a killed supervisor, and leaves another's alone", async () => {
      const { supervisor, shell } = scene(backend)
      const { command, count } = sleeper()
      const [{ child }, other] = await Promise.all([supervisor({ command: `setsid ${command} &` }), shell()])
      await expect.poll(count, eventually).toBe(1)
      child.kill('SIGKILL')
      await expect.poll(count, eventually).toBe(0)
      expect(await other.run('echo alive')).toBe('alive')
    })
  })

  describe.runIf(promised.includes('limits'))('limits', () => {
    const hold = (megabytes: number, then: string) =>
      `node -e "globalThis.kept = Buffer.alloc(${megabytes}e6, 1); ${then}"`

    test('measures memory from outside, and ends only the command that takes too much', async () => {
      const { run, attempt, memoryBytes } = await scene(backend).shell({ limits: { memoryMb: 300 } })
      await run('true')
      const before = (await memoryBytes())!
      await run(`read -r < <(${hold(100, 'console.log(); setInterval(() => {}, 1e6)')} 2>/dev/null)`)
      if (isRemote) expect(await memoryBytes()).toBeUndefined()
      else expect((await memoryBytes())! - before).toBeGreaterThan(100e6)
      expect(await attempt(`${hold(600, 'setInterval(() => {}, 1e6)')}; echo $?`)).toMatchObject({ out: '137' })
      expect(await run('echo alive')).toBe('alive')
    })

    test('stops a command that starts too many processes', async () => {
      const { shell } = scene(backend)
      const start = `for (let i = 0; i < 100; i++) child_process.spawn('cat')`
      const command = `node -e "${start}"`
      const roomy = await shell({ limits: { processes: 500 } })
      await roomy.run(`node -e "${start}; setImmediate(process.exit)"`)
      // The kernel refuses the next process. Where it exempts root, the sandbox is ended instead.
      await expect((await shell({ limits: { processes: 60 } })).run(command)).rejects.toThrow(
        /EAGAIN|limit of 60 processes/,
      )
    })

    test('has only the CPUs that it was given', async () => {
      const { run } = await scene(backend).shell({ limits: { cpus: 1 } })
      // A backend either picks CPUs, or sets a quota in a cgroup of either version.
      const quota = await run('cd /sys/fs/cgroup && cat cpu.max cpu/cpu.cfs_{quota,period}_us; true')
      const [time = Infinity, period = 1] = quota.match(/\d+/g)?.map(Number) ?? []
      expect(Math.min(Number(await run('nproc')), time / period)).toBe(1)
    })
  })

  describe.runIf(promised.includes('git'))('Git', () => {
    const layouts = {
      'a clone': `cd project; ${repository}`,
      'a linked worktree': `mkdir main; cd main; ${repository}; git worktree add -q ../project`,
      'a submodule': `mkdir library outer; (cd library; ${repository}); cd outer; ${repository}; git submodule -q add ../library project`,
    }

    test.each(Object.entries(layouts))('commits in %s, but cannot change its hooks or config', async (name, setUp) => {
      const { shell, onHost, root } = scene(backend)
      onHost(setUp, root)
      const workspace = join(root, name === 'a submodule' ? 'outer/project' : 'project')
      const settings = () => onHost('git config --list; ls "$(git rev-parse --git-path hooks)"', workspace)
      const before = settings()
      const { run, attempt } = await shell({ workspace })
      await run('echo two > file && git add file && git commit -qm second')
      expect(onHost('git log -1 --format="%s by %an"', workspace)).toBe('second by Ada')

      const gitDir = await run('git rev-parse --path-format=absolute --git-common-dir')
      for (const command of [
        'git config core.pager planted',
        `echo '[core] pager = planted' >> ${gitDir}/config`,
        `touch ${gitDir}/hooks/pre-commit`,
        `ln ${gitDir}/config ${gitDir}/alias`,
        `mv ${gitDir}/hooks ${gitDir}/aside`,
        `mv -T ${gitDir} ${gitDir}-aside`,
        'mv -T .git aside',
      ]) {
        expect((await attempt(command)).err, command).toMatch(/Read-only|busy|cross-device/)
      }
      expect(settings()).toBe(before)
    })

    test('protects hooks and config that are kept in the work tree, and those of submodules', async () => {
      const { shell, onHost, write, root } = scene(backend)
      const guarded = ['tools/hooks/pre-push', 'shared.gitconfig'].map((path) => write(`project/${path}`, ''))
      onHost(`mkdir library; (cd library; ${repository}); cd project; ${repository}`, root)
      onHost('git submodule -q add ../library vendor/library')
      onHost('git config core.hooksPath tools/hooks; git config include.path ../shared.gitconfig')
      const { run, attempt } = await shell()
      await run('touch tools/other vendor/library/file')
      for (const path of [...guarded, 'vendor/library/.git', '.git/modules/vendor/library/config']) {
        expect((await attempt(`touch ${path}`)).err, path).toContain('Read-only')
      }
      expect((await attempt('mv tools aside')).err).toContain('busy')
    })

    test('still protects a repository that an earlier sandbox left without its HEAD', async () => {
      const { shell, onHost } = scene(backend)
      onHost(repository)
      await (await shell()).run('mv .git/HEAD .git/aside')
      expect((await (await shell()).attempt('touch .git/config')).err).toContain('Read-only')
    })

    test.each([
      [
        '.git/commondir',
        'cp -r .git other; git config -f other/config core.pager planted; echo ../other > .git/commondir',
      ],
      ['HEAD', 'cp -r .git/{objects,refs,config} .; git config -f config core.pager planted; mv .git/HEAD .'],
    ])("disarms a %s that would lead the host's Git to other config", async (planted, command) => {
      const { shell, onHost, workspace, options } = scene(backend)
      onHost(repository)
      const notices: string[] = []
      const gitWatch = new GitWatch({ ...options, notify: (notice) => notices.push(notice) })
      const { run } = await shell({ gitWatch })
      await gitWatch.beforeChange()
      await gitWatch.check()
      expect(notices).toEqual([])
      await run(command)
      expect(onHost('git config --list')).toContain('planted')
      const renamed = planted === 'HEAD' ? [planted] : [planted, 'other/config']
      await gitWatch.check()
      expect(notices).toEqual(renamed.map((file) => expect.stringContaining(`Renamed ${join(workspace, file)} to`)))
      expect(onHost('git config --list')).not.toContain('planted')
      await gitWatch.close()
    })

    test('leaves the status alone, and lets stash, clean and init work', async () => {
      const { shell, onHost } = scene(backend)
      onHost(repository)
      const { run } = await shell()
      expect([await run('git status --porcelain'), onHost('git status --porcelain --ignored')]).toEqual(['', ''])
      await run('touch new && git stash -qu && git stash pop -q && git clean -fdq')
      await run('git init -q fresh && git -C fresh config user.name Other')
    })

    test('ends once the host replaces a file that it protects', async () => {
      const { shell, onHost } = scene(backend)
      onHost(repository)
      const { run, exited } = await shell()
      await run('true')
      onHost('git config core.pager less')
      expect((await exited).stderr).toContain('.git/config was replaced from outside')
    })
  })

  test.runIf(promised.includes('git')).each([true, false])(
    "cannot write Cordon's workspace files (present: %s)",
    async (present) => {
      const { shell, write, workspace } = scene(backend)
      if (present) write('project/.cordon/policy.yml', 'version: 1')
      const { run, attempt } = await shell()
      await run('mkdir .other && touch .other/patch.yml')
      expect((await attempt('mkdir -p .cordon && touch .cordon/patch.yml')).err).toContain('Read-only')
      expect((await attempt('mv .cordon aside')).err).toContain('busy')
      expect(existsSync(join(workspace, '.cordon/patch.yml'))).toBe(false)
    },
  )
}
