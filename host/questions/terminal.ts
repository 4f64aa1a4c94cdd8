// The user at a terminal. Approvals and questions take turns, so that a line typed for one never answers the other.
import { createInterface } from 'node:readline'
import type { Readable, Writable } from 'node:stream'
import type { QuestionProvider, QuestionRequest, UserAnswer, UserQuestion } from '../../sdk/contracts/user-questions.ts'
import { HarnessError } from '../../sdk/errors.ts'
import { Serial } from '../../sdk/serial.ts'
import { terminalAnswerer, type Answerer } from '../approvals/index.ts'
import { oneLine, plain } from '../terminal-text.ts'

type Input = Readable & { isTTY?: boolean }
type Output = Writable & { isTTY?: boolean }

/** Undefined unless both ends are a terminal: then there is nobody to ask. */
export function terminalUser(
  input: Input,
  output: Output,
): { answerer: Answerer; questions: QuestionProvider } | undefined {
  const approve = terminalAnswerer(input, output)
  if (!approve) return undefined
  const turns = new Serial()
  return {
    answerer: (question, signal) => turns.run(() => (signal.throwIfAborted(), approve(question, signal))),
    questions: { ask: async (request) => ({ answers: await turns.run(() => askAll(request, input, output)) }) },
  }
}

async function askAll(
  { questions, askedBy, signal }: QuestionRequest,
  input: Input,
  output: Output,
): Promise<UserAnswer[]> {
  signal?.throwIfAborted()
  const closed = new HarnessError('Nobody is there to answer: the terminal is closed.', 'NO_PROVIDER')
  if (!input.readable) throw closed
  const reader = createInterface({ input, terminal: false, signal })
  const lines = reader[Symbol.asyncIterator]()
  const answers: UserAnswer[] = []
  try {
    for (const question of questions) {
      output.write(render(question, askedBy))
      const { done, value } = await lines.next()
      if (done) {
        output.write('(not answered)\n')
        throw signal?.aborted ? signal.reason : closed
      }
      answers.push(answerOf(question, value.trim()))
    }
    return answers
  } finally {
    reader.close()
  }
}

function render({ header, question, detail, options = [], multiSelect }: UserQuestion, askedBy = 'the agent'): string {
  const numbers = multiSelect ? 'Numbers, such as 1,3' : 'A number'
  return [
    `\nA question from ${askedBy}:`,
    // Marked on every line, so that its words cannot pass for Cordon's.
    detail && plain(detail).trim().replace(/^/gm, '| '),
    `| ${oneLine(header ? `${header}: ${question}` : question, 8000)}`,
    ...options.map(
      ({ label, description }, index) => `  ${index + 1}. ${oneLine(description ? `${label}: ${description}` : label)}`,
    ),
    `${options.length > 0 ? `${numbers}, or your own words` : 'Your answer'} (Enter skips): `,
  ]
    .filter(Boolean)
    .join('\n')
}

function answerOf({ id, options = [], multiSelect }: UserQuestion, typed: string): UserAnswer {
  if (typed === '') return { id, selected: [] }
  const named = options.find(({ label }) => label.toLowerCase() === typed.toLowerCase())
  const numbered = /^\d+([\s,]+\d+)*$/.test(typed)
    ? typed.split(/[\s,]+/).map((number) => options[Number(number) - 1])
    : []
  const chosen = named ? [named] : [...new Set(numbered)]
  const isChoice = chosen.every(Boolean) && (multiSelect ? chosen.length > 0 : chosen.length === 1)
  return isChoice ? { id, selected: chosen.map((option) => option!.label) } : { id, selected: [], custom: typed }
}
