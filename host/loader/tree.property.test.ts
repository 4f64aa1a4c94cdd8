import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { group, row, runningTree } from './fixtures/running-tree.ts'

const services = ['s0', 's1', 's2', 's3', 's4']
const rarely = fc.nat(4).map((n) => n === 0)
const place = fc.record({
  parent: fc.constantFrom(undefined, 'g', 'h'),
  inject: fc.subarray(services, { maxLength: 1 }),
  isolate: fc.dictionary(fc.constantFrom(...services), fc.constantFrom(true, 'shared'), { maxKeys: 1 }),
  disabled: rarely,
})
const leaf = fc.record({ place, value: fc.nat(1), fail: rarely })
const layout = fc.record({ leaves: fc.array(leaf, { maxLength: 5 }), g: place, h: place })

/** Row `n` provides service `n`. Either group may be inside the other. */
function yamlOf({ leaves, g, h }, withFailures) {
  const groups = { g: { ...g, parent: g.parent === 'h' ? 'h' : undefined } }
  groups.h = { ...h, parent: h.parent === 'g' && !groups.g.parent ? 'g' : undefined }
  const rowsIn = (id) => [
    ...leaves.flatMap(({ place: { parent, ...rest }, value, fail }, n) =>
      parent === id ? row(`r${n}`, { provide: services[n], value, fail: fail && withFailures }, rest) : [],
    ),
    ...Object.entries(groups).flatMap(([name, { parent, ...rest }]) =>
      parent === id ? group(name, rest, ...rowsIn(name)) : [],
    ),
  ]
  return rowsIn(undefined).join('')
}

function stillRunning(log) {
  const running = new Set()
  for (const line of log) {
    const name = line.slice(1)
    expect(running.has(name)).toBe(line[0] === '-')
    if (!running.delete(name)) running.add(name)
  }
  return [...running].sort()
}

test('after any edits, failed ones too, a sound file gives the tree that a fresh start gives', async () => {
  const property = fc.asyncProperty(fc.array(layout, { maxLength: 4 }), layout, async (edits, last) => {
    const [edited, fresh] = [runningTree(), runningTree()]
    const log = []
    for (const edit of edits) log.push(...(await edited.apply(yamlOf(edit, true))))
    log.push(...(await edited.apply(yamlOf(last, false))))
    expect(stillRunning(log)).toEqual(stillRunning(await fresh.apply(yamlOf(last, false))))
    expect([edited.states(), edited.held.size]).toEqual([fresh.states(), fresh.held.size])

    await edited.tree.dispose()
    expect(stillRunning([...log, ...edited.log])).toEqual([])
    expect([edited.held.size, edited.ctx.registry.size]).toEqual([0, 0])
  })
  await fc.assert(property, { seed: 1, numRuns: 100 })
})
