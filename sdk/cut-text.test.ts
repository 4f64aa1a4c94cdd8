import { expect, test } from 'vitest'
import { afterCut, beforeCut, endOf, startOf } from './cut-text.ts'

const secret = 'sk-4f9a/1c77+e2b0.5d38'

test.each([' ', '\n', '"', '日', 'x'.repeat(16)])('wherever a cut falls, a word beside %j goes whole', (edge) => {
  const text = `${edge}${secret}${edge}`
  for (let cut = edge.length + 1; cut < edge.length + secret.length; cut++) {
    expect([beforeCut(text.slice(0, cut)), afterCut(text.slice(cut))]).toEqual([edge, edge])
    expect([startOf(text, cut), endOf(text, cut)]).toEqual([edge, edge])
  }
})
