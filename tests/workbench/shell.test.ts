import { expect, test } from 'vitest'
import { eventually, sleeper } from '../../host/sandbox/fixtures/scene.ts'
import { bash } from '../support/cli.ts'
import { describeWorkbenches } from '../support/workbench.ts'

describeWorkbenches('commands', (workbench) => {
  test('never hang a call, and leave nothing behind', async () => {
    const [lingering, timed, job] = [sleeper(), sleeper(), sleeper()]
    await workbench().session(async ({ use, bash }) => {
      // These two keep the output pipe open.
      const holdingPipe = lingering.command.split(' >')[0]
      expect(await bash(`${holdingPipe} & setsid ${holdingPipe} & echo returned`)).toBe('returned')
      await expect.poll(lingering.count, eventually).toBe(2)

      const tree = (sleep: string) => `trap '' TERM; ${sleep} & (setsid ${sleep} &); env -i ${sleep}`
      expect(await bash(tree(timed.command), { timeoutMs: 500 })).toContain('[timed out after 500 ms')
      expect([timed.count(), lingering.count()]).toEqual([0, 2])

      expect(await bash(tree(job.command), { run_in_background: true })).toContain('Started bash-1')
      await expect.poll(job.count, eventually).toBe(3)
      await bash('echo out; exit 4', { run_in_background: true })
      expect(await use('job_output', { job_id: 'bash-2', wait: true })).toBe('out\n[status: completed, exit code: 4]')
      expect(await use('job_list')).toMatch(/bash-1 \[status: running\].*\nbash-2 \[status: completed/)
      expect(await use('job_kill', { job_id: 'bash-1' })).toContain('Stopped bash-1')
      expect(job.count()).toBe(0)

      const flood = await bash('echo first; head -c 500M /dev/zero | tr "\\0" x; echo last')
      expect(flood).toMatch(/^first\nx+\n\[\.\.\. \d+ bytes left out \.\.\.\]\nx+last\n\[Output was cut/)
      expect(flood.length).toBeLessThan(31_000)
      expect(Number(await bash("sed -n 's/^VmHWM:\\s*\\([0-9]*\\).*/\\1/p' /proc/$PPID/status"))).toBeLessThan(400_000)

      await bash('for i in {1..1000}; do (true &); done')
      await expect.poll(() => bash("cat /proc/[0-9]*/stat 2>/dev/null | grep -c ') Z '; true"), eventually).toBe('0')
    })
    expect(lingering.count()).toBe(0)
  })

  test("end with a cancelled or a killed Cordon, and another's go on", async () => {
    const [cancelled, killed] = await Promise.all(
      [sleeper(), sleeper()].map(async ({ command, count }) => {
        const project = workbench()
        project.handOver()
        await project.model([{ calls: [bash(`setsid ${command} & ${command}`)] }])
        const run = project.start(['run', 'wait'])
        await expect.poll(count, eventually).toBe(2)
        return { ...run, count }
      }),
    )
    killed!.child.kill('SIGKILL')
    await expect.poll(killed!.count, eventually).toBe(0)
    expect(cancelled!.count()).toBe(2)
    cancelled!.child.kill('SIGINT')
    expect([(await cancelled!.outcome).code, cancelled!.count()]).toEqual([130, 0])
  })

  test('that kill the sandbox get a clear error and then a new one, however often', async () => {
    const { stderr } = await workbench().session(async ({ use, bash }) => {
      await bash('echo kept > /tmp/note')
      // A command's parent is the process that serves the sandbox.
      for (const signal of ['KILL', 'TERM', 'KILL']) {
        expect(await bash(`kill -${signal} $PPID; sleep 600`)).toMatch(
          /^Error: .*the sandbox has ended.*next call gets a new one/,
        )
        expect(await bash('cat /tmp/note')).toBe('kept')
      }
      expect(await use('read', { file_path: '/tmp/note' })).toBe('1\tkept')
    })
    expect(stderr.match(/^The session's sandbox is starting again/gm)).toHaveLength(3)
    expect(stderr).not.toContain('quarantined')
  })

  test('in a terminal can be a REPL or fill the screen', async () => {
    const numbers = Array.from({ length: 100 }, (_, index) => `line ${index + 1}\n`).join('')
    const left = sleeper()
    await workbench({ 'docs/long.txt': numbers }).session(async ({ use, bash }) => {
      const sessionId = 'pty-1'
      const send = (text: string, more = {}) => use('terminal_send', { sessionId, text, ...more })
      const read = (more = {}) => use('terminal_read', { sessionId, ...more })
      expect(await bash('grep -c pty.node /proc/$PPID/maps')).toMatch(/^0/)
      expect(await use('terminal_open', { cwd: 'nowhere' })).toMatch(/^Error: Cannot run in nowhere/)
      expect(await use('terminal_open', { type: 'shell', name: 'main', cwd: 'docs' })).toBe('Opened pty-1.\ndocs $')

      expect(await send('python3 -q')).toMatch(/>>>\n\[waiting for input\]$/)
      await send('import time; answer = 6 * 7')
      expect(await send('time.sleep(0.3); answer')).toBe('>>> time.sleep(0.3); answer\n42\n>>>\n[waiting for input]')
      await send('print("nap" * 2); time.sleep(600)', { run_in_background: true })
      await expect.poll(read, eventually).toContain('napnap')
      expect(await use('terminal_signal', { sessionId, signal: 'SIGINT' })).toContain('Sent SIGINT')
      await expect.poll(read, eventually).toMatch(/KeyboardInterrupt\n>>>$/)
      await send('\x04', { submit: false })

      expect(await send('less long.txt')).toMatch(/^line 1\nline 2\n[^]*line 39\nlong\.txt\n/)
      expect(await send('G', { submit: false })).toMatch(/^line 62\n[^]*line 100\n\(END\)\n/)
      expect(await send('q', { submit: false })).toBe('docs $\n[waiting for input]')
      expect(await send(String.raw`printf 'wrong\r\033[31mright\033[0m\n%0200d\n' 7`)).toMatch(/\nright\n0{199}7\n/)

      expect(await send('seq 20000')).toMatch(/^\[Earlier lines are left out.*\n19502\n[^]*\n20000\n/)
      expect(await read({ offset: 1000, count: 2 })).toBe('[For earlier lines, use offset=1002.]\n19000\n19001')
      expect(await use('terminal_signal', { sessionId, signal: 'SIGKILL' })).toMatch(/^Error: Only the shell/)
      await send(`nohup ${left.command} &`)
      await expect.poll(left.count, eventually).toBe(1)
      expect(await send('exit 3')).toContain('[the shell has exited with code 3]')
      expect(await use('terminal_list')).toBe('pty-1 [the shell has exited with code 3] main')
      expect(await use('terminal_close', { sessionId })).toBe('Closed pty-1.')
      expect(left.count()).toBe(0)
      expect(await read()).toMatch(/^Error: There is no terminal pty-1/)

      await use('terminal_open')
      await use('terminal_send', { sessionId: 'pty-2', text: left.command, run_in_background: true })
      await expect.poll(left.count, eventually).toBe(1)
    })
    expect(left.count()).toBe(0)
  })
})
