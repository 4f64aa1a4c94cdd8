import { defineTool, ToolArgsError } from '../../sdk/index.ts'
import type {
  Context,
  TerminalInfo,
  TerminalReply,
  Terminals,
  TerminalStatus,
  ToolDefinition,
} from '../../sdk/index.ts'
import { lines, record, requiredBoolean, requiredInteger, requiredString } from '../shared/tool-output.ts'

export const name = 'tool-terminal'
export const inject = ['tools', 'terminals']

const sessionId = { ...requiredString, description: 'The id that terminal_open returned.' } as const
const status = { type: 'object', additionalProperties: true, required: true } as const
const info = {
  sessionId: requiredString,
  name: { type: 'string' },
  type: requiredString,
  pid: requiredInteger,
  status,
} as const

const waitReasons: Record<TerminalReply['waitReason'], string> = {
  stdin_read: '[waiting for input]',
  inferred_idle: '[silent for now: it may be working, or waiting for a line of input]',
  timeout: '[still running: use terminal_read to follow it]',
  session_exit: '',
}

export function apply(ctx: Context): void {
  for (const tool of [openTool, sendTool, readTool, signalTool, closeTool, listTool]) {
    ctx.tools.register(tool(ctx.terminals))
  }
}

function describeStatus(status: TerminalStatus): string {
  return status.kind === 'running'
    ? '[running]'
    : `[the shell has exited with ${status.signal ?? `code ${status.exitCode}`}]`
}

function openTool(terminals: Terminals): ToolDefinition {
  return defineTool({
    name: 'terminal_open',
    description:
      'Open a terminal with a shell that lasts across calls, for a REPL, a debugger or any program that asks for ' +
      'input. For other commands, use bash.',
    parameters: {
      type: { type: 'string', enum: ['shell'] },
      name: { type: 'string', description: 'A label for terminal_list.' },
      cwd: { type: 'string', description: 'The folder to start in; the workspace by default.' },
    },
    output: {
      schema: record({ ...info, motd: requiredString }),
      render: (_args, { sessionId, motd }) => lines(`Opened ${sessionId}.`, motd),
    },
    execute: ({ type = 'shell', name, cwd }, exec) => terminals.spawn({ type, name, cwd }, exec.signal),
  })
}

function sendTool(terminals: Terminals): ToolDefinition {
  return defineTool({
    name: 'terminal_send',
    description:
      'Type into a terminal and get what it then shows. Waits until the program wants input or falls silent, for 30 ' +
      'seconds at most. Empty text with submit false only waits.',
    parameters: {
      sessionId,
      text: { ...requiredString, description: 'May hold control characters, such as \\u001b for Escape.' },
      submit: { type: 'boolean', description: 'Press Enter after the text. True by default.' },
      run_in_background: { type: 'boolean', description: 'Do not wait. Follow it with terminal_read.' },
    },
    output: {
      schema: record({
        viewport: requiredString,
        waitReason: requiredString,
        sessionStatus: status,
        truncated: requiredBoolean,
      }),
      render(_args, value) {
        const { viewport, waitReason, sessionStatus, truncated } = value as TerminalReply
        const ending = sessionStatus.kind === 'exited' ? describeStatus(sessionStatus) : waitReasons[waitReason]
        return lines(truncated && '[Earlier lines are left out. Use terminal_read with an offset.]', viewport, ending)
      },
    },
    execute: ({ sessionId, text, submit = true, run_in_background }, exec) =>
      terminals.send(sessionId, { text, submit, ...(run_in_background && { timeoutMs: 0 }) }, exec.signal),
  })
}

function readTool(terminals: Terminals): ToolDefinition {
  return defineTool({
    name: 'terminal_read',
    description: "Read a terminal's latest lines, or the screen of a full-screen program.",
    parameters: {
      sessionId,
      offset: { type: 'integer', description: 'How many of the newest lines to skip.' },
      count: { type: 'integer', description: 'How many lines to show, 500 by default.' },
    },
    output: {
      schema: record({
        text: requiredString,
        totalLines: requiredInteger,
        lineBegin: requiredInteger,
        lineEnd: requiredInteger,
        truncated: requiredBoolean,
      }),
      render: (_args, { text, totalLines, lineEnd }) =>
        lines(lineEnd < totalLines && `[For earlier lines, use offset=${lineEnd}.]`, text || '[no output]'),
    },
    isConcurrencySafe: () => true,
    async execute({ sessionId, offset = 0, count = 0 }, exec) {
      if (offset < 0 || count < 0) throw new ToolArgsError(['offset and count cannot be negative'])
      return terminals.read(sessionId, { offset, count }, exec.signal)
    },
  })
}

function signalTool(terminals: Terminals): ToolDefinition {
  return defineTool({
    name: 'terminal_signal',
    description: "Send a signal to the program in a terminal's foreground. SIGINT is Ctrl-C.",
    parameters: {
      sessionId,
      signal: { ...requiredString, enum: ['SIGINT', 'SIGTERM', 'SIGKILL', 'SIGTSTP', 'SIGHUP'] },
    },
    output: {
      schema: record({ targetPgid: requiredInteger }),
      render: ({ signal }, { targetPgid }) => lines(`Sent ${signal} to process group ${targetPgid}.`),
    },
    execute: ({ sessionId, signal }, exec) => terminals.signal(sessionId, signal, exec.signal),
  })
}

function closeTool(terminals: Terminals): ToolDefinition {
  return defineTool({
    name: 'terminal_close',
    description: 'Close a terminal and stop everything that it started.',
    parameters: { sessionId },
    output: { schema: record({ sessionId: requiredString }), render: ({ sessionId }) => lines(`Closed ${sessionId}.`) },
    async execute({ sessionId }, exec) {
      await terminals.kill(sessionId, exec.signal)
      return { sessionId }
    },
  })
}

function listTool(terminals: Terminals): ToolDefinition {
  const describe = ({ sessionId, status, name = '' }: TerminalInfo): string =>
    `${sessionId} ${describeStatus(status)} ${name}`.trimEnd()
  return defineTool({
    name: 'terminal_list',
    description: "List this session's terminals.",
    parameters: {},
    output: {
      schema: { type: 'array', items: record(info) },
      render: (_args, all) => lines((all as TerminalInfo[]).map(describe).join('\n') || 'No terminals.'),
    },
    isConcurrencySafe: () => true,
    execute: (_args, exec) => terminals.list(exec.signal),
  })
}
