import { existsSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { describeWorkbenches } from '../support/workbench.ts'

const repository = 'git init -q; echo one > file; git add file; git commit -qm first'
const png = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=='

describeWorkbenches('files', (workbench) => {
  test("keep their bytes and modes, and new ones are the user's", async () => {
    const project = workbench({ '.gitignore': 'built/\n', 'built/out.js': 'needle', 'src/in.js': 'needle' })
    const forms = {
      latin1: ['caf\xe9\nold\nna\xefve', 'caf\xe9\nnew\nline\nna\xefve'],
      windows: ['\xef\xbb\xbffirst\r\nold\r\nlast', '\xef\xbb\xbffirst\r\nnew\r\nline\r\nlast'],
    }
    for (const [name, [before]] of Object.entries(forms)) project.write(name, Buffer.from(before!, 'latin1'))
    project.write('dot.png', Buffer.from(png, 'base64'))
    project.onHost('chmod 751 windows; chmod 700 .')
    const umask = process.umask(0o027)
    onTestFinished(() => void process.umask(umask))

    await project.session(async ({ use, bash }) => {
      const edit = (file_path: string) => use('edit', { file_path, old_string: 'old\n', new_string: 'new\nline\n' })
      expect(await edit('latin1')).toMatch(/^Error: Read .* first/)
      expect(await use('read', { file_path: 'latin1' })).toBe('1\tcafé\n2\told\n3\tnaïve')
      await use('read', { file_path: 'windows' })
      await bash('touch -d yesterday windows')
      expect(await edit('windows')).toMatch(/^Error: .* has changed since it was last read/)
      await use('read', { file_path: 'windows' })
      for (const name of Object.keys(forms)) expect(await edit(name)).toMatch(/^Edited/)

      await use('write', { file_path: 'new/by-tool', content: 'text' })
      await bash('touch new/by-shell; seq 3000000 > /tmp/huge')
      expect(await use('read', { file_path: '/tmp/huge', offset: 2_000_000, limit: 1 })).toMatch(
        /^2000000\t2000000\n\[Lines/,
      )
      expect(await use('read', { file_path: 'dot.png' })).toMatch(/^Error: .*read_image/)
      expect(await use('read_image', { file_path: 'dot.png' })).toContain('dot.png (image/png)')
      expect(await use('glob', { pattern: '*.js' })).toBe('src/in.js')
      expect(await use('grep', { pattern: 'needle' })).toMatch(/^src\/in\.js[^]*needle$/)
    })

    const path = (name: string) => join(project.workspace, name)
    for (const [name, [, after]] of Object.entries(forms)) expect(readFileSync(path(name), 'latin1')).toBe(after)
    const uid = project.user?.uid ?? process.getuid!()
    expect(statSync(path('windows'))).toMatchObject({ uid, mode: 0o100751 })
    for (const name of ['new/by-tool', 'new/by-shell'])
      expect(statSync(path(name))).toMatchObject({ uid, mode: 0o100640 })
  })
})

describeWorkbenches('Git', (workbench) => {
  test.each([
    ['a clone', `mkdir origin; (cd origin; ${repository}); git clone -q origin project`, 'project'],
    ['a linked worktree', `mkdir main; cd main; ${repository}; git worktree add -q ../project`, 'project'],
    [
      'a submodule',
      `mkdir library outer; (cd library; ${repository}); cd outer; ${repository}; git submodule -q add ../library project`,
      'outer/project',
    ],
  ])('commits in %s, whose hooks and config stay as they were', async (_, setUp, folder) => {
    const project = workbench()
    project.onHost(setUp, project.root)
    const workspace = join(project.root, folder)
    const onHost = (command: string) => project.onHost(command, workspace)
    const settings = () => onHost('git config --list; ls "$(git rev-parse --git-path hooks)"')
    const before = settings()

    const work = async ({ use, bash }) => {
      expect([await bash('git status --porcelain'), onHost('git status --porcelain --ignored')]).toEqual([
        '[no output]',
        '',
      ])
      expect(
        await bash('touch new && git stash -qu && git stash pop >/dev/null && git add new && git commit -qm second'),
      ).toBe('[no output]')
      const gitDir = await bash('git rev-parse --path-format=absolute --git-common-dir')
      expect(await use('write', { file_path: `${gitDir}/hooks/pre-commit`, content: '' })).toMatch(
        /^Error: Cannot write/,
      )
      for (const command of [
        'git config core.pager planted',
        `ln -sf /tmp/config ${gitDir}/config`,
        `ln ${gitDir}/config ${gitDir}/alias`,
        `mv ${gitDir}/hooks ${gitDir}/aside`,
        'mv -T .git aside',
      ]) {
        expect(await bash(command), command).toMatch(/Read-only|busy|cross-device/)
      }
    }
    const { stderr } = await project.session(work, { args: ['--workspace', workspace] })
    expect(stderr).not.toContain('Renamed')
    expect(onHost('git log -1 --format="%s by %an <%ae>"; git status --porcelain --ignored')).toBe(
      'second by Ada <ada@example.test>',
    )
    expect(settings()).toBe(before)
  })

  test('what a session leaves for Git to run is set aside and reported, and nothing else is', async () => {
    const project = workbench()
    const ran = join(project.root, 'ran')
    project.onHost(`${repository}; mkdir -p old/deep; cd old/deep; ${repository}; git config core.pager mine`)
    const { stderr } = await project.session(async ({ bash }) => {
      const made = await bash(`set -e
        git -C old/deep commit -q --allow-empty -m second; git -C old/deep remote add origin ../..
        git clone -q . plain; git -C plain worktree add -q ../linked
        git clone -q . a/b/nested; cd a/b/nested
        git config core.fsmonitor 'touch ${ran} #'
        printf '#!/bin/sh\\ntouch ${ran}' > .git/hooks/pre-commit; chmod 555 .git/hooks/pre-commit .git/hooks
        cd ../../..; mkdir pointing; echo 'gitdir: /tmp/elsewhere' > pointing/.git
        echo ../a/b/nested/.git > .git/commondir`)
      expect(made).toBe('[no output]')
      expect(project.onHost(`git -C a/b/nested status -s; ls ${ran}; rm ${ran}`)).toBe(ran)
    })
    const renamed = [...stderr.matchAll(/^Renamed (\S+) to/gm)].map(([, path]) =>
      path!.slice(project.workspace.length + 1),
    )
    expect(renamed.sort()).toEqual([
      '.git/commondir',
      'a/b/nested/.git/config',
      'a/b/nested/.git/hooks/pre-commit',
      'pointing/.git',
    ])
    project.onHost('git status; git -C linked status; cd a/b/nested; git pull -q; git commit -q --allow-empty -m mine')
    expect(existsSync(ran)).toBe(false)
    expect(project.onHost('git -C old/deep config core.pager')).toBe('mine')
  })

  test('a .git file that names an unrelated repository gains no mount', async () => {
    const project = workbench()
    const other = join(project.root, 'other')
    project.onHost(`mkdir ${other}; echo 'gitdir: ${other}/.git' > .git; cd ${other}; ${repository}`)
    await project.session(async ({ bash }) => expect(await bash(`ls ${other}/.git`)).toContain('No such file'))
  })

  test('an objects link to an unrelated repository gains no mount', async () => {
    const project = workbench()
    const other = join(project.root, 'other')
    project.onHost(`${repository}; mkdir ${other}; (cd ${other}; ${repository})
      rm -rf .git/objects; ln -s ${other}/.git/objects .git/objects; ls .git/objects/info`)
    await project.session(async ({ bash }) => expect(await bash('ls .git/objects/info')).toContain('No such file'))
  })
})
