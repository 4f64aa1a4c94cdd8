// The transfer alone: the real courier, in a process here, with a second folder standing for the volume.
import { execFileSync, spawn } from 'node:child_process'
import * as fs from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { PassThrough, Readable } from 'node:stream'
import { expect, onTestFinished, test } from 'vitest'
import type { Tree } from '../../../isolates/courier/tree.ts'
import { packageRoot } from '../../paths.ts'
import { entryAt } from '../files.ts'
import { Copy } from './copy.ts'
import { Courier, transferLimits } from './courier.ts'
import { refusalOf } from './refusals.ts'

async function copied(setUp: string, limits: Partial<typeof transferLimits> = {}) {
  const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'cordon-copy-')))
  const [local, remote, keep] = [join(root, 'local'), join(root, 'remote'), join(root, 'keep')]
  for (const folder of [local, remote, join(root, 'outside')]) fs.mkdirSync(folder)
  const child = spawn(process.execPath, [join(packageRoot, 'isolates/courier/main.ts'), root])
  const ended = new Promise((resolve) => child.on('close', resolve))
  onTestFinished(async () => {
    child.kill('SIGKILL')
    await ended
    fs.rmSync(root, { recursive: true })
  })
  const shellIn = (cwd: string) => (command: string) =>
    execFileSync('bash', ['-ec', command], { cwd, encoding: 'utf8' }).trim()
  const [here, there] = [shellIn(local), shellIn(remote)]
  here(setUp)
  const courier = new Courier({ input: child.stdin, output: child.stdout }, { ...transferLimits, ...limits })
  const copy = new Copy({ root: local, excluded: ['.git/config'] }, remote)
  await copy.push(courier)
  async function exchange() {
    const notices = await copy.pull(courier, keep)
    await copy.push(courier)
    return notices.join('\n')
  }
  return { root, local, remote, courier, copy, keep, here, there, exchange }
}

const everything = `find . -mindepth 1 -printf '%p %y %l\\n' | sort; find . -type f -perm -100 | sort; find . -type f -exec cksum {} + | sort`

test('carries every kind of change, either way', async () => {
  const setUp =
    'mkdir -p a/b c empty; echo 1 | tee a/b/f c/f file gone tool; ln -s file link; head -c 3M /dev/urandom > big'
  const change = `rm -r a c file gone link; echo 2 > a; mkdir file; echo 3 > 'file/n e"w'; ln -s file c; chmod +x tool; echo >> big; : > link`
  for (const side of ['here', 'there'] as const) {
    const pair = await copied(setUp)
    expect(pair.there(everything)).toBe(pair.here(everything))
    pair[side](change)
    const changed = pair[side](everything)
    expect(await pair.exchange()).toBe('')
    expect([pair.here(everything), pair.there(everything)]).toEqual([changed, changed])
  }
})

test('never overwrites or removes what changed here, and keeps the other version', async () => {
  const { here, there, exchange, keep } = await copied('mkdir folder; echo old | tee edited removed clean folder/f')
  here('echo mine | tee edited removed added folder/new; echo same > agreed')
  there('echo theirs | tee edited added clean; rm -r removed folder; echo same > agreed')
  const notice = await exchange()
  expect(here('cat edited removed added folder/new clean')).toBe('mine\nmine\nmine\nmine\ntheirs')
  expect(notice).toMatch(/Kept yours.*removed \(changed on both sides\).*edited/)
  expect(notice).not.toContain('agreed')
  expect(here(`cat ${keep}/*/{edited,added}`)).toBe('theirs\ntheirs')
  expect(there(everything)).toBe(here(everything))
  expect(await exchange()).toBe('')
})

test('keeps the mode of a private file, and takes no special bit', async () => {
  const { here, there, exchange } = await copied('echo 1 > secret; chmod 600 secret')
  there('echo 2 > secret; chmod 6777 secret')
  await exchange()
  expect(here('stat -c %a secret; cat secret')).toBe('700\n2')
})

test('refuses hooks, protected files and links that lead out, once, and takes the rest', async () => {
  const { here, there, exchange } = await copied('mkdir -p .git sub; echo mine > .git/config')
  there('mkdir -p sub/.git/hooks; touch sub/.git/hooks/pre-commit{,.sample} .git/CONFIG; echo planted > .git/config')
  there('ln -s ../outside up; ln -s /etc absolute; ln -s ../.git sub/inside; mkfifo pipe')
  expect(await exchange()).toMatch(/CONFIG \(protected\), absolute \(a link.*pre-commit \(a Git hook\), up \(a link/)
  expect(here('find . ! -type d | sort | xargs; cat .git/config')).toBe(
    './.git/config ./sub/.git/hooks/pre-commit.sample ./sub/inside\nmine',
  )
  expect(await exchange()).toBe('')
})

test('does not write through a link that has taken the place of a folder here', async () => {
  const { here, there, exchange, root } = await copied('mkdir folder')
  here('rmdir folder; ln -s ../outside folder')
  there('echo planted > folder/file')
  expect(await exchange()).toContain('folder/file (its folder is not here)')
  expect(fs.readdirSync(join(root, 'outside'))).toEqual([])
})

test('does not read or write through a link that has taken the place of the whole copy', async () => {
  const { here, there, copy, courier, keep } = await copied('true')
  here('cd ..; rmdir local; ln -s outside local; touch outside/private')
  there('echo planted > file')
  expect(await copy.pull(courier, keep)).toEqual([expect.stringContaining('file (its folder is not here)')])
  await copy.push(courier)
  expect([here('ls'), there('ls')]).toEqual(['private', 'file'])
})

test('keeps what could not be copied in, when the last changes come back', async () => {
  const { here, there, remote, copy, courier, keep } = await copied('echo old > edited')
  here('echo mine | tee edited added')
  // As on a full disk: the file is made, its content is not written, and only `confirm` says so.
  const tell = courier.tell.bind(courier)
  courier.tell = (request) => tell(request.do === 'append' ? { ...request, path: remote } : request)
  await expect(copy.push(courier)).rejects.toThrow('could not be copied in')
  there('echo theirs > other')
  await copy.pull(courier, keep)
  expect(here('cat edited added other')).toBe('mine\nmine\ntheirs')
})

test.each(['ln -s other folder', 'ln -s ../outside folder', 'touch folder'])(
  'keeps what changed here in a folder that the sandbox replaced: %s',
  async (replace) => {
    const { here, there, exchange } = await copied('mkdir folder other; touch folder/gone other/gone')
    here('echo mine > folder/new; rm folder/gone')
    there(`rm -r folder; ${replace}`)
    expect(await exchange()).toContain('folder (')
    expect(await exchange()).toBe('')
    expect(here('find . -type f | sort | xargs')).toBe('./folder/new ./other/gone')
    expect(there(everything)).toBe(here(everything))
  },
)

test('takes the other changes when a path is too long to be kept', async () => {
  const { here, there, remote, copy, courier, keep } = await copied('true')
  const path = `${'d'.repeat(199)}/`.repeat(21).slice(0, 4090 - remote.length) + 'f'
  there(`mkdir -p "$(dirname ${path})"; touch ${path} z`)
  here(`touch ${'d'.repeat(199)}`)
  expect(await copy.pull(courier, keep)).toEqual([expect.stringContaining('Kept yours')])
  expect(here('ls z')).toBe('z')
})

test.each([
  ['limit of 1000 bytes', { bytes: 1000 }],
  ['limit of 2 files', { entries: 2 }],
])('applies nothing past its %s', async (message, limits) => {
  const { there, exchange, local } = await copied('true', limits)
  there('echo 1 > small')
  await exchange()
  there('rm small; touch a b; head -c 2000 /dev/zero > large')
  await expect(exchange()).rejects.toThrow(message)
  expect(fs.readdirSync(local)).toEqual(['small'])
})

test('believes neither the paths nor the syntax of a courier', async () => {
  const { copy, keep, root, local } = await copied('true')
  const saying = (...lines: string[]) =>
    new Courier({ input: new PassThrough().resume(), output: Readable.from(lines, { objectMode: false }) })
  const paths = ['../escaped', join(root, 'escaped'), 'fine']
  const notices = await copy.pull(saying(...paths.map((path) => `["${path}","folder"]\n`), 'null\n'), keep)
  expect(notices).toEqual([expect.stringContaining('../escaped (not a path inside the copy)')])
  expect([entryAt(join(root, 'escaped')), fs.readdirSync(local)]).toEqual([undefined, ['fine']])
  await expect(copy.pull(saying('{}\n'), keep)).rejects.toThrow('could not be listed')
  await expect(copy.pull(saying('x'.repeat(2 ** 21)), keep)).rejects.toThrow('too long')
  await expect(copy.pull(saying(), keep)).rejects.toThrow('has ended')
  expect(fs.readdirSync(local)).toEqual(['fine'])
})

test.each([
  ['a/link', 'link ../b', undefined],
  ['a/link', 'link /work/b', undefined],
  ['a/link', 'link ../../b', 'a link that leads out'],
  ['link', 'link self/..', 'a link that leads out'],
  ['link', 'link /workshop', 'a link that leads out'],
  ['.g\u200cit/Config', 'folder', 'protected'],
  ['.git', 'link other', 'protected'],
  ['.git', undefined, 'protected'],
  ['a//b', 'folder', 'not a path inside the copy'],
  ['a', 'device', 'not a file, folder or link'],
])('judges %s as %s', (path, stamp, refusal) => {
  const tree: Tree = { root: '/work', excluded: ['.git/config'] }
  expect(refusalOf(path, stamp, tree)).toBe(refusal)
})

test('knows a hook where the Git folder is a tree of its own', () => {
  const tree: Tree = { root: '/work/.git', excluded: ['config', 'hooks'] }
  expect(refusalOf('modules/new/hooks/post-checkout', 'link other', tree)).toBe('a Git hook')
  expect(refusalOf('refs/heads/hooks/new', 'folder', tree)).toBeUndefined()
})
