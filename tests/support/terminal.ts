// Runs the built command on a real pseudo-terminal, with somebody at it who answers its prompts.
import { spawn } from 'node-pty'
import { onTestFinished } from 'vitest'
import { bin, type Project } from './cli.ts'
import { toolResults, type Call } from './model-server.ts'

/** The model makes these calls, one in each step. Each prompt gets the next of `answers`, and then a no. A word is followed by Enter, and a function is called in place of typing. */
export async function atTerminal(
  project: Project,
  calls: Call[],
  answers: (string | (() => void))[],
  args: string[] = [],
) {
  const model = await project.model([...calls.map((call) => ({ calls: [call] })), { text: 'done' }])
  const terminal = spawn(process.execPath, [bin, 'run', ...args, 'do the task'], {
    cwd: project.workspace,
    env: project.env,
    cols: 500,
  })
  onTestFinished(() => terminal.kill('SIGKILL'))
  let screen = ''
  let answered = 0
  terminal.onData((text) => {
    screen += text.replaceAll('\r', '')
    while (answered < screen.split('[N]o: ').length - 1) {
      const answer = answers[answered++] ?? 'n'
      if (typeof answer === 'function') answer()
      else terminal.write(answer.replace(/^\w*$/, '$&\r'))
    }
  })
  const code = await new Promise<number>((resolve) => terminal.onExit(({ exitCode }) => resolve(exitCode)))
  const prompts = screen.match(/^Approval needed: .*$/gm) ?? []
  return { code, screen, prompts, results: toolResults(model.requests.at(-1)!) }
}
