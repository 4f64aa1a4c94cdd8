import { rmSync, statSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { PassThrough, Readable } from 'node:stream'
import { text } from 'node:stream/consumers'
import { expect, test } from 'vitest'
import { noDockerEnv } from '../../tests/support/docker.ts'
import { demultiplex } from './docker-container.ts'
import { isWithin } from './files.ts'
import { scene } from './fixtures/scene.ts'

const bwrap = { name: 'bwrap', env: noDockerEnv }

test("a workspace must be a folder that holds neither the user's home nor Cordon's", () => {
  const { spec, root, userHome, workspace } = scene(bwrap)
  symlinkSync(userHome, join(root, 'link'))
  for (const folder of [root, userHome, join(root, 'link')]) {
    expect(() => spec({ workspace: folder })).toThrow('contains your home folder')
  }
  expect(() => spec({ home: join(workspace, 'state') })).toThrow('contains CORDON_HOME')
  expect(() => spec({ workspace: join(root, 'missing') })).toThrow('is not a folder')
  expect(spec().cwd).toBe(workspace)
})

test("a session's folders are private", () => {
  const { spec, home } = scene(bwrap)
  spec()
  for (const folder of ['', 'sessions/one/home', 'sessions/one/tmp']) {
    expect(statSync(join(home, folder)).mode & 0o777).toBe(0o700)
  }
})

test("a grant may not hold Cordon's home, lead out of the workspace by a link, or be missing", async () => {
  const { spec, shell, root, workspace, userHome } = scene(bwrap)
  const granting = (path: string) => ({ extraMounts: [{ path, write: false }] })
  symlinkSync(userHome, join(workspace, 'link'))
  expect(() => spec(granting(root))).toThrow('contains CORDON_HOME')
  expect(() => spec(granting(join(workspace, 'link')))).toThrow('links out of the workspace')
  await expect(shell(granting(join(root, 'missing')))).rejects.toThrow('it does not exist')
  expect(spec(granting(userHome)).mounts).toContainEqual({ source: userHome, target: userHome, write: false })
})

test.each([
  'echo "gitdir: ../other/.git" > .git',
  'echo "gitdir: ../other/.git/worktrees/linked" > .git',
  'ln -s ../other/.git .git',
  'git init -q && echo ../../other/.git > .git/commondir',
  'git init -q && rm -r .git/objects && ln -s ../../other/.git/objects .git/objects',
  'git init -q && git config core.hooksPath ../other/.git/hooks',
])('pointing Git at another repository gains no mount: %s', (command) => {
  const { spec, onHost, root } = scene(bwrap)
  onHost('git init -q other && cd other && git commit -q --allow-empty -m first && git worktree add -q ../linked', root)
  onHost(command)
  const showsOther = (workspace: string) =>
    spec({ workspace: join(root, workspace) }).mounts.some(({ source }) => isWithin(source, join(root, 'other')))
  expect(showsOther('project')).toBe(false)
  expect(showsOther('linked')).toBe(true)
})

test('a link where a protected folder belongs is refused', async () => {
  const { shell, workspace, userHome } = scene(bwrap)
  symlinkSync(userHome, join(workspace, '.cordon'))
  await expect(shell()).rejects.toThrow('it is a symbolic link')
  rmSync(join(workspace, '.cordon'))
  expect(await (await shell()).run('echo started')).toBe('started')
})

test('bubblewrap shows a toolchain on PATH, but not the credentials beside it', async () => {
  const { shell, write, env } = scene(bwrap)
  const program = write('user/.kit/bin/kit', '#!/bin/sh\ncat "$(dirname "$0")/../lib/greeting"', 0o755)
  write('user/.kit/lib/greeting', 'hello')
  const credentials = write('user/.kit/credentials.toml', 'secret')
  const { run, attempt } = await shell({ env: { ...env, PATH: `${dirname(program)}:${env.HOME}:${env.PATH}` } })
  expect(await run('kit')).toBe('hello')
  expect((await attempt(`cat ${credentials}`)).err).toContain('No such file')
  expect((await attempt(`touch ${program}`)).err).toContain('Read-only')
})

test("the engine's frames are split the same wherever a chunk ends", async () => {
  const frame = (stream: number, body: string) => [stream, 0, 0, 0, 0, 0, 0, body.length, ...Buffer.from(body)]
  const bytes = Buffer.from([...frame(1, 'one '), ...frame(2, 'error'), ...frame(1, ''), ...frame(1, 'two')])
  for (let cut = 1; cut < bytes.length; cut++) {
    const stderr = new PassThrough()
    const stdout = await text(Readable.from([bytes.subarray(0, cut), bytes.subarray(cut)]).pipe(demultiplex(stderr)))
    expect([stdout, await text(stderr.end())]).toEqual(['one two', 'error'])
  }
})
