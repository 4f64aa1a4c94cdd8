import { createInterface } from 'node:readline'
import type { Readable, Writable } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import { oneLine } from '../terminal-text.ts'
import type { Answerer, Choice, Question } from './types.ts'

const options: Record<Choice, { label: string; typed: string[] }> = {
  once: { label: '[y]es, once', typed: ['y', 'yes', 'once'] },
  session: { label: 'this [s]ession', typed: ['s', 'session'] },
  always: { label: '[a]lways', typed: ['a', 'always'] },
  rejected: { label: '[N]o', typed: ['n', 'no', ''] },
}

const maxPreview = 4_000
const typeAheadMs = 50

/** Undefined unless both ends are a terminal: then there is nobody to ask. */
export function terminalAnswerer(
  input: Readable & { isTTY?: boolean },
  output: Writable & { isTTY?: boolean },
): Answerer | undefined {
  if (!input.isTTY || !output.isTTY) return undefined
  let shownCode: string | undefined
  return async (question, signal) => {
    const prompt = `Allow? ${question.choices.map((choice) => options[choice].label).join(' / ')}: `
    // What was typed before the question was shown is no answer to it.
    input.resume()
    await sleep(typeAheadMs, undefined, { signal }).finally(() => input.pause())
    if (!input.readable) throw new Error('The terminal is closed')
    const { code } = question
    if (code !== undefined && code !== shownCode) output.write(`\n${listing(code)}`)
    shownCode = code
    output.write(`\n${render(question)}\n${prompt}`)
    // The terminal keeps its own line editing, so Ctrl-C still interrupts the run.
    const lines = createInterface({ input, terminal: false, signal })
    try {
      for await (const line of lines) {
        const choice = question.choices.find((offered) => options[offered].typed.includes(line.trim().toLowerCase()))
        if (choice) return choice
        output.write(prompt)
      }
    } finally {
      lines.close()
    }
    output.write('(not answered)\n')
    throw new Error('The question was not answered')
  }
}

/** Nothing is left out, since the user approves what will run: a character that could hide text is spelled out. */
function listing(code: string): string {
  const spelled = code.replace(/[^\P{C}\n\t]|[\u2028\u2029]/gu, (found) => `\\u{${found.codePointAt(0)!.toString(16)}}`)
  return `The model wrote this plugin:\n${spelled.replace(/^/gm, '  | ')}`
}

function render({ summary, toolCall, reason, note, warning }: Question): string {
  const preview = toolCall?.preview ?? ''
  return [
    `Approval needed: ${oneLine(summary, 10_000)}`,
    preview && `  Arguments: ${oneLine(preview, maxPreview)}`,
    preview.length > maxPreview && `  Warning: the arguments have ${preview.length} characters; not all are shown.`,
    reason && `  Its reason: ${oneLine(reason, 500)}`,
    note && `  ${note}`,
    warning && `  Warning: ${warning}`,
  ]
    .filter(Boolean)
    .join('\n')
}
