// A model adapter. Try it with: cordon run --model echo/any "hello"
import type { Context } from 'cordon-harness/sdk'

export const inject = ['llm']

export function apply(ctx: Context): void {
  ctx.llm.registerAdapter(['echo'], {
    async *stream({ messages }) {
      const [said] = messages.findLast(({ source }) => source.kind === 'user')?.content ?? []
      const text = `You said: ${said?.type === 'text' ? said.text : 'nothing'}`
      yield { type: 'block-start', index: 0, blockType: 'text' }
      yield { type: 'text-delta', index: 0, text }
      yield { type: 'block-end', index: 0, block: { type: 'text', text } }
      yield { type: 'finish', reason: { kind: 'stop' } }
    },
  })
}
