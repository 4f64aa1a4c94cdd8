// Approvals and questions. Only the first is shown, so a key can never answer one that the user is not looking at.
import { MessageCircleQuestionMark, ShieldAlert } from 'lucide-preact'
import type { VNode } from 'preact'
import { useLayoutEffect, useState } from 'preact/hooks'
import type { ApprovalPrompt, QuestionPrompt, UserAnswer } from '../../../../sdk/index.ts'
import { call } from '../api.ts'
import { visible } from '../format.ts'
import { useAction } from '../hooks.ts'
import { promptsOf } from '../state.ts'
import { Facts, Problem, Text } from './basics.tsx'
import { Markdown } from './markdown.tsx'

type Choice = ApprovalPrompt['choices'][number]

const choices: Record<Choice, { words: string; key: string }> = {
  once: { words: 'Allow once', key: 'y' },
  session: { words: 'For this session', key: 's' },
  always: { words: 'Always', key: 'a' },
  rejected: { words: 'Deny', key: 'n' },
}

/** A second click or key that was meant for the last approval must not answer the next. */
const armingMs = 400

export function Prompts({ session }: { session?: string }): VNode | null {
  const [first, ...rest] = promptsOf(session)
  if (!first) return null
  return (
    <section
      key={first.id}
      class="prompt"
      tabIndex={-1}
      aria-live="assertive"
      aria-label={first.kind === 'approval' ? 'Approval' : 'Question'}
    >
      {first.kind === 'approval' ? <Approval {...first} /> : <Questions {...first} />}
      {rest.length > 0 && <p class="faint">{rest.length} more waiting</p>}
    </section>
  )
}

function Approval(prompt: ApprovalPrompt & { id: string }): VNode {
  const { id, principal, summary, rule, preview, code, reason, note, warning } = prompt
  const { run, error, isBusy } = useAction()
  const [isArmed, setArmed] = useState(false)
  useLayoutEffect(() => void setTimeout(() => setArmed(true), armingMs), [])
  const answer = (choice: Choice): void => run(() => call('answer', { id, choice }))
  useLayoutEffect(() => {
    function onKey({ key, target, repeat, ctrlKey, metaKey, altKey }: KeyboardEvent): void {
      // Anywhere else, the first letter of something meant for the agent could grant access for good.
      if (repeat || ctrlKey || metaKey || altKey || !(target as Element).closest('.prompt')) return
      const choice = prompt.choices.find((each) => choices[each].key === key)
      if (choice && isArmed) answer(choice)
    }
    addEventListener('keydown', onKey)
    return () => removeEventListener('keydown', onKey)
  })
  const who = principal.name === principal.kind ? principal.kind : `${principal.kind} ${visible(principal.name)}`
  return (
    <>
      <h2>
        <ShieldAlert />
        <span class="sentence">{summary}</span>
      </h2>
      {preview && <Text text={visible(preview)} />}
      {code && <Text text={visible(code)} />}
      <Facts
        facts={{
          Who: <code title={principal.digest}>{`${who} ${principal.digest?.slice(0, 19) ?? ''}`.trim()}</code>,
          Capability: <code>{rule}</code>,
          'Its reason': reason && visible(reason),
          Note: note,
        }}
      />
      <Problem>{error ?? warning}</Problem>
      <div class="row wrap">
        {prompt.choices.map((choice) => (
          <button
            class={choice === 'once' ? 'primary' : ''}
            disabled={isBusy || !isArmed}
            aria-keyshortcuts={choices[choice].key}
            onClick={() => answer(choice)}
          >
            {choices[choice].words} <kbd aria-hidden>{choices[choice].key}</kbd>
          </button>
        ))}
      </div>
    </>
  )
}

function Questions({ id, questions, askedBy }: QuestionPrompt & { id: string }): VNode {
  const { run, error, isBusy } = useAction()
  const blank = questions.map(({ id }): UserAnswer => ({ id, selected: [] }))
  const [answers, setAnswers] = useState(blank)
  const change = (index: number, part: Partial<UserAnswer>): void =>
    setAnswers((last) => last.with(index, { ...last[index]!, ...part }))
  const send = (answers: UserAnswer[]): void => run(() => call('answer', { id, answers }))
  return (
    <form class="stack" onSubmit={(event) => (event.preventDefault(), send(answers))}>
      {askedBy && <p class="faint">Asked by {askedBy}</p>}
      {questions.map(({ question, detail, options = [], multiSelect }, index) => {
        const { selected, custom = '' } = answers[index]!
        const toggled = (label: string): string[] =>
          selected.includes(label) ? selected.filter((each) => each !== label) : [...selected, label]
        return (
          <div class="stack" role="group" aria-label={question}>
            <h2>
              <MessageCircleQuestionMark />
              {question}
            </h2>
            {detail && <Markdown text={detail} />}
            {options.map(({ label, description }) => (
              <label class="choice">
                <input
                  type={multiSelect ? 'checkbox' : 'radio'}
                  name={`question-${index}`}
                  checked={selected.includes(label)}
                  onChange={() => change(index, { selected: multiSelect ? toggled(label) : [label] })}
                />
                <span>
                  {label} <span class="faint">{description}</span>
                </span>
              </label>
            ))}
            <input
              aria-label="Your own answer"
              placeholder="Your own answer"
              value={custom}
              onInput={(event) => change(index, { custom: event.currentTarget.value || undefined })}
            />
          </div>
        )
      })}
      <Problem>{error}</Problem>
      <div class="row">
        <button class="primary" disabled={isBusy}>
          Answer
        </button>
        <button type="button" disabled={isBusy} onClick={() => send(blank)}>
          Skip
        </button>
      </div>
    </form>
  )
}
