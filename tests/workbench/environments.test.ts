import { execFile } from 'node:child_process'
import { chmodSync } from 'node:fs'
import { dirname } from 'node:path'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { bash, bin } from '../support/cli.ts'
import { describeBackends, describeDocker, dockerEnv, noDockerEnv } from '../support/docker.ts'
import { toolResults } from '../support/model-server.ts'
import { Workbench } from '../support/workbench.ts'

test("under bubblewrap, the toolchains on PATH work and the rest of the user's home is not there", async () => {
  const project = new Workbench({}, { env: noDockerEnv })
  const install = (prefix: string, name: string, data: string) => {
    project.write(`../user/${data}`, `${name} works`)
    const program = project.write(`../user/${prefix}/bin/${name}`, `#!/bin/sh\ncat ${project.env.HOME}/${data}; echo\n`)
    chmodSync(program, 0o755)
    return dirname(program)
  }
  const folders = [
    install('.nvm/versions/node/v22.0.0', 'yarn', '.nvm/versions/node/v22.0.0/lib/node_modules/yarn/data'),
    install('miniconda3', 'conda', 'miniconda3/lib/python3/data'),
    install('.cargo', 'rustup', '.rustup/toolchains/stable/data'),
  ]
  for (const secret of [
    '.ssh/id_ed25519',
    '.cargo/credentials.toml',
    '.nvm/versions/node/v22.0.0/etc/npmrc',
    'miniconda3/.condarc',
  ]) {
    project.write(`../user/${secret}`, 'private')
  }
  project.env.PATH = [...folders, project.env.PATH].join(':')
  await project.session(async ({ bash }) => {
    expect(await bash('yarn; conda; rustup')).toBe('yarn works\nconda works\nrustup works')
    expect(await bash(`grep -r private ${project.env.HOME}`)).toBe('[no output]\n[exit code: 1]')
    expect(await bash(`touch ${folders[0]}/planted`)).toContain('Read-only')
  })
})

describeBackends('a file that Cordon was started with', (backend) => {
  test('is not open in the sandbox', async () => {
    const project = new Workbench({}, backend)
    const model = await project.model([{ calls: [bash('echo leaked >&40; echo tried')] }, { text: 'done' }])
    const command = ['-c', 'exec 40>../outside; echo own >&40; exec "$@"', '-', process.execPath, bin, 'run', 'task']
    await promisify(execFile)('bash', command, { cwd: project.workspace, env: project.env })
    expect(toolResults(model.requests[1]!)[0]).toMatch(/^tried/)
    expect(project.read('../outside')).toBe('own\n')
  })
})

describeDocker('--image', () => {
  test('takes an image with neither Node nor a compiler', async () => {
    const work = async ({ use, bash }) => {
      expect(await bash('PATH=/usr/local/bin:/usr/bin:/bin type -P node cc gcc make')).toBe(
        '[no output]\n[exit code: 1]',
      )
      await use('terminal_open')
      expect(await use('terminal_send', { sessionId: 'pty-1', text: 'node -p process.stdout.isTTY' })).toContain(
        '\ntrue\n',
      )
    }
    await new Workbench({}, { env: dockerEnv }).session(work, {
      args: ['--image', dockerEnv.CORDON_BASE_IMAGE ?? 'base'],
    })
  })
})
