import { expect, test } from 'vitest'
import { sleeper } from '../../host/sandbox/fixtures/scene.ts'
import { describeBackends, noDockerEnv } from '../support/docker.ts'
import { Workbench } from '../support/workbench.ts'

const args = ['--preset', 'minimal']

describeBackends('the minimal preset', (backend) => {
  test('has a fixed prompt, a shell that lasts and an editor in the sandbox', async () => {
    const project = new Workbench({ 'src/a.txt': 'old\n' }, backend)
    const outside = project.write('../outside.txt', 'outside')
    const work = async ({ use, bash }) => {
      expect(await bash(`cd src; name="it's"; say() { echo "$name $1"; }`)).toBe('[no output]')
      expect(await bash('say here; cat <<END\n$(ls)\nEND\ncat; printf oops >&2; (exit 3)')).toBe(
        "it's here\na.txt\noops\n[exit code: 3]",
      )
      expect(await bash('echo "unclosed')).toMatch(/unexpected EOF[^]*\[exit code: 2\]/)
      expect(await bash('exec >/dev/null; sleep 600 &')).toBe('[no output]')
      expect(await bash('seq 1000000')).toMatch(
        /^1\n2\n[\d\n]{5000,6000}\[\.\.\. output left out \.\.\.\][\d\n]{10000,11000}\n1000000$/,
      )
      expect(await bash('say still')).toBe("it's still")
      expect(await bash('yes &')).not.toContain('Timed out')
      expect(await bash('kill $!; exit 5')).toContain('[The shell has exited with code 5. The next command starts')
      expect(await bash('pwd')).toBe(project.workspace)
      expect(await bash('kill -KILL $PPID; sleep 600')).toContain('the sandbox has ended')

      const editor = (more: object) => use('str_replace_editor', more)
      expect(await editor({ command: 'str_replace', path: 'src/a.txt', old_str: 'old', new_str: 'new' })).toMatch(
        /^Edited/,
      )
      expect(await bash('cat src/a.txt')).toBe('new')
      expect(await editor({ command: 'view', path: outside })).toMatch(/^Error: .*does not exist/)
    }
    const { body } = (await project.session(work, { args })).model.requests[0]!
    expect(body.tools!.map((tool) => tool.function.name).sort()).toEqual(['bash', 'str_replace_editor'])
    expect(body.messages.map(({ content }) => content)).toEqual([
      expect.stringMatching(/^You are a software engineer\.[^\n]*$/),
      'do the task',
    ])
  })
})

test("the minimal preset's shell ends whole at its timeout", async () => {
  const project = new Workbench({}, { env: noDockerEnv })
  const patch = project.write('../patch.yml', '- { id: persistent-bash, config: { timeoutMs: 1000 } }')
  const { command, count } = sleeper()
  const work = async ({ bash }) => {
    await expect.poll(() => bash('echo up'), { timeout: 60_000 }).toBe('up')
    expect(await bash(`setsid ${command} & ${command}`)).toContain('[Timed out after 1000 ms.')
    expect(count()).toBe(0)
  }
  await project.session(work, { args: [...args, '--patch', patch] })
})

test('the minimal preset does not compact', async () => {
  const { stdout } = await new Workbench({}, { env: noDockerEnv }).cordon(['run', '--dump-config', ...args])
  expect(stdout).toContain('cordon:agent-loop')
  expect(stdout).not.toContain('cordon:compaction')
})
