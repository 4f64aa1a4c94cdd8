import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest'
import { Context, FiberState } from './index.ts'

let root, log, errors
beforeEach(() => {
  vi.useFakeTimers()
  root = new Context({ drainDeadlineMs: 100 })
  log = []
  errors = []
  root.logger.exporter({ export: ({ args }) => errors.push(args[0]) })
})
afterEach(() => vi.useRealTimers())

const note = (entry) => () => void log.push(entry)
const never = () => new Promise(() => {})
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms))
const quiet = () => vi.advanceTimersByTimeAsync(0)
const provider = (name, value = name, inject = []) => ({
  name,
  inject,
  apply(ctx) {
    ctx.effect(() => note(`${value} closed`))
    ctx.provide(name, value)
  },
})

describe('a fiber', () => {
  test('is one object, however it is reached, and describes itself', async () => {
    const consumer = root.plugin(provider('b', 'b', ['a', 'timer']))
    expect([(await consumer) === consumer, consumer.state, consumer.missing]).toEqual([true, FiberState.PENDING, ['a']])
    const fiber = root.plugin(provider('a'))
    await root.registry.settled()
    expect(consumer.bindings.get('a')).toBe(fiber)
    expect(root.reflect.providerOf('b')).toBe(consumer.ctx.fiber)
    expect([consumer.missing, consumer.provided]).toEqual([[], ['b']])
    expect(root.fiber.children.map((child) => child.name)).toEqual(['b', 'a'])
  })

  test('reloads for a new provider of the same value, but not for `set`', async () => {
    root.inject(['a'], (ctx) => void log.push(ctx.a))
    const withdraw = root.provide('a', 1)
    await quiet()
    root.set('a', 2)
    await quiet()
    withdraw()
    root.provide('a', 2)
    await quiet()
    expect(log).toEqual([1, 2])
  })

  test('is never offered when its load was overtaken', async () => {
    const withdraw = root.provide('a')
    const fiber = root.inject(['a'], async function* (ctx) {
      ctx.provide('b')
      await sleep(10)
      yield note('undone')
      log.push('second step')
    })
    root.inject(['b'], note('consumer loaded'))
    await quiet()
    root.on('internal/status', (changed) => changed === fiber && log.push(fiber.state))
    withdraw()
    await vi.advanceTimersByTimeAsync(10)
    expect(log).toEqual([FiberState.UNLOADING, 'undone', FiberState.PENDING])
  })

  test('that throws is rolled back, and tried again with a new provider', async () => {
    const withdraw = root.provide('a', 'bad')
    const fiber = root.inject(['a'], (ctx) => {
      ctx.effect(() => note('rolled back'))
      if (ctx.a === 'bad') throw new Error('no')
    })
    const sibling = root.inject(['a'], () => {})
    await expect(fiber.await()).rejects.toThrow('no')
    expect([fiber.state, sibling.state, log]).toEqual([FiberState.FAILED, FiberState.ACTIVE, ['rolled back']])
    expect(errors).toEqual([fiber.error])
    expect(() => fiber.ctx.on('late', () => {})).toThrow('inactive')
    await withdraw()
    root.provide('a', 'good')
    expect((await fiber).state).toBe(FiberState.ACTIVE)
  })

  test('failed from outside stays failed until it is restarted', async () => {
    const withdraw = root.provide('a')
    const fiber = await root.plugin(provider('b', 'b', ['a']))
    await fiber.fail('killed')
    await withdraw()
    root.provide('a')
    await quiet()
    expect([fiber.state, fiber.error, log]).toEqual([FiberState.FAILED, 'killed', ['b closed']])
    await fiber.restart()
    expect([fiber.state, fiber.error]).toEqual([FiberState.ACTIVE, undefined])
  })

  test('can dispose itself while loading, and its parent while unloading', async () => {
    const quitter = root.plugin((ctx) => {
      ctx.effect(() => note('quit'))
      ctx.fiber.dispose()
    })
    const parent = await root.plugin((ctx) => {
      ctx.plugin(() => async () => {
        await undefined
        await parent.dispose()
        log.push('child')
      })
      return note('parent')
    })
    await quiet()
    await parent.dispose()
    expect([quitter.state, parent.state]).toEqual([FiberState.DISPOSED, FiberState.DISPOSED])
    expect(log).toEqual(['quit', 'child', 'parent'])
  })

  test('survives observers and disposers that throw', async () => {
    root.on('internal/status', () => JSON.parse('{'))
    const fiber = await root.plugin((ctx) => {
      ctx.effect(() => note('still undone'))
      ctx.effect(() => () => Promise.reject('disposer'))
    })
    await fiber.dispose()
    expect([fiber.state, log]).toEqual([FiberState.DISPOSED, ['still undone']])
    expect(errors).toContain('disposer')
  })

  test('keeps its config when an update is invalid, and can take an update without reloading', async () => {
    const Config = { '~standard': { validate: (value) => (value ? { value } : { issues: [{ message: 'empty' }] }) } }
    const fiber = await root.plugin({ Config, apply: (_ctx, config) => void log.push(config) }, 'one')
    const other = await root.plugin((ctx) => ctx.on('internal/update', (config) => log.push(`live ${config}`)))
    expect(() => fiber.update('')).toThrow('invalid config')
    await fiber.restart()
    await fiber.update('two')
    await other.update('three')
    expect(log).toEqual(['one', 'one', 'two', 'live three'])
  })

  test('declared with `function` keeps the disposer that it returns', async () => {
    const fiber = await root.plugin(function plain() {
      return note('undone')
    })
    await fiber.dispose()
    expect(log).toEqual(['undone'])
  })

  test('at the root unloads everything and stays usable', async () => {
    await root.plugin(provider('a'))
    await root.fiber.dispose()
    await root.plugin(provider('a', 'again'))
    expect([log, root.a]).toEqual([['a closed'], 'again'])
  })
})

describe('the drain barrier', () => {
  test('withdraws the service, lets consumers finish with it, and only then unwinds', async () => {
    const fiber = root.plugin(provider('a'))
    root.plugin(provider('b', 'b', ['a']))
    root.inject(['b'], (ctx) => () => sleep(50).then(() => log.push(`used ${ctx.b}`)))
    await root.registry.settled()
    fiber.dispose().then(note('disposed'))
    expect([root.get('a'), root.get('b')]).toEqual([undefined, undefined])
    await vi.advanceTimersByTimeAsync(50)
    expect(log).toEqual(['used b', 'b closed', 'a closed', 'disposed'])
    expect([errors, vi.getTimerCount()]).toEqual([[], 0])
  })

  test('lets a replacement take the name while the old provider is still loading', async () => {
    const old = root.plugin((ctx) => ctx.plugin(provider('a', 'old')).then(() => sleep(10)))
    await quiet()
    old.dispose()
    await root.plugin(provider('a', 'new'))
    await vi.advanceTimersByTimeAsync(10)
    expect([root.a, log, errors]).toEqual(['new', ['old closed'], []])
  })

  const hostile = {
    teardown: (ctx) => ctx.effect(() => [note('rest undone'), never]),
    load: (ctx) => (ctx.effect(() => note('rest undone')), never()),
    child: (ctx) => void ctx.plugin(() => [note('rest undone'), never]),
  }
  test.each(Object.entries(hostile))(
    'gives up on a consumer whose %s never ends, and on no other',
    async (_, apply) => {
      const fiber = root.plugin(provider('a'))
      const between = root.plugin(provider('b', 'b', ['a']))
      root.inject(['b'], apply)
      await quiet()
      fiber.dispose()
      await vi.advanceTimersByTimeAsync(99)
      expect(log).toEqual([])
      await vi.advanceTimersByTimeAsync(1)
      await root.registry.settled()
      expect(log).toEqual(['rest undone', 'b closed', 'a closed'])
      expect([between.state, errors.map((error) => error.code)]).toEqual([FiberState.PENDING, ['DRAIN_DEADLINE']])
    },
  )

  test('undoes what an abandoned load still produces, and leaves its fiber failed', async () => {
    const withdraw = root.provide('a')
    const fiber = root.inject(['a'], () => sleep(500).then(() => note('late')))
    await quiet()
    withdraw().then(note('drained'))
    root.provide('a')
    await vi.advanceTimersByTimeAsync(500)
    expect([log, fiber.state]).toEqual([['drained', 'late'], FiberState.FAILED])
  })

  test('sets no deadline for a teardown that holds up no provider', async () => {
    const fiber = await root.plugin(() => () => sleep(500).then(note('finished')))
    fiber.dispose().then(note('disposed'))
    await vi.advanceTimersByTimeAsync(500)
    expect([log, errors]).toEqual([['finished', 'disposed'], []])
  })
})

describe('an effect', () => {
  test('unwinds in reverse, one step at a time, once, and past a failure', async () => {
    const dispose = root.effect(function* () {
      yield note(1)
      yield () => Promise.reject(new Error('middle'))
      yield () => sleep(10).then(note(3))
    })
    const disposal = expect(dispose()).rejects.toThrow('middle')
    dispose()
    await vi.advanceTimersByTimeAsync(10)
    await disposal
    expect(log).toEqual([3, 1])
  })

  test('is rolled back when its body fails', async () => {
    function* body() {
      yield note('undone')
      throw new Error('no')
    }
    expect(() => root.effect(body)).toThrow('no')
    const failing = root.effect(async function* () {
      yield* body()
    })
    await expect(Promise.resolve(failing)).rejects.toThrow('no')
    expect(log).toEqual(['undone', 'undone'])
    expect(root.fiber.getEffects().map(({ label }) => label)).toEqual(['ctx.logger.exporter()'])
  })

  test('disposed during its set-up is undone when that ends', async () => {
    const dispose = root.effect(() => sleep(10).then(() => note('undone')))
    dispose().then(note('disposed'))
    await vi.advanceTimersByTimeAsync(10)
    expect(log).toEqual(['undone', 'disposed'])
  })

  test('keeps a child that it yields in its own order', async () => {
    const fiber = root.plugin(function* (ctx) {
      yield ctx.plugin(() => note('child')).dispose
      yield note('before the child')
    })
    await root.registry.settled()
    await fiber.dispose()
    expect(log).toEqual(['before the child', 'child'])
  })

  test('is refused during an unload', async () => {
    const fiber = await root.plugin((ctx) => () => ctx.effect(() => {}))
    await fiber.dispose()
    expect(errors.map((error) => error.code)).toEqual(['INACTIVE_EFFECT'])
  })
})
