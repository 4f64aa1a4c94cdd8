import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest'
import { Context, FiberState, Inject, Service } from './index.ts'

let root, log
beforeEach(() => {
  vi.useFakeTimers()
  root = new Context()
  log = []
})
afterEach(() => vi.useRealTimers())

class Tools extends Service {
  static provide = 'tools'
  names = new Set()
  async register(name) {
    await undefined
    this.ctx.effect(() => {
      this.names.add(name)
      return () => this.names.delete(name)
    })
  }
  get caller() {
    return this.ctx.caller
  }
  config() {
    return this[Service.resolveConfig]()
  }
}

describe('a service', () => {
  test('registers for its caller, through other services and through a monkeypatch', async () => {
    class Facade extends Service {
      static provide = 'facade'
      static inject = ['tools']
      add = 'nested'
      register() {
        return this.ctx.tools.register(this.add)
      }
    }
    root.plugin(Tools)
    root.plugin(Facade)
    root.inject(['tools'], (ctx) => {
      const { register } = ctx.tools
      ctx.tools.register = function (name) {
        return register.call(this, `patched ${name}`)
      }
    })
    const caller = root.inject(['facade'], (ctx) => ctx.facade.register())
    await root.registry.settled()
    expect([...root.tools.names]).toEqual(['patched nested'])
    expect(() => caller.ctx.tools).toThrow('without inject')
    await caller.dispose()
    expect(root.tools.names.size).toBe(0)
  })

  test('sees the marks on its caller, and is the same object each time', async () => {
    await root.plugin(Tools)
    const { ctx } = await root.extend({ caller: 'cell' }).inject(['tools'], () => {})
    expect([ctx.tools.caller, root.tools.caller, ctx.tools === ctx.get('tools')]).toEqual(['cell', undefined, true])
  })

  test('uses its own dependencies, not those of a caller in another realm', async () => {
    class Reader extends Service {
      static provide = 'reader'
      static inject = ['fs']
      read() {
        return this.ctx.fs
      }
    }
    const realm = root.isolate('fs')
    root.provide('fs', 'shared')
    realm.provide('fs', 'private')
    root.plugin(Reader)
    realm.inject(['fs', 'reader'], (ctx) => void log.push(ctx.fs, ctx.reader.read()))
    await root.registry.settled()
    expect(log).toEqual(['private', 'shared'])
  })

  test('is offered after its init, and while its check passes', async () => {
    const started = Promise.withResolvers()
    class Link extends Service {
      static provide = 'link'
      up = true;
      [Service.init]() {
        return started.promise
      }
      [Service.check]() {
        return this.up
      }
    }
    root.plugin(Link)
    const consumer = await root.inject(['link'], () => {})
    expect(consumer.state).toBe(FiberState.PENDING)
    started.resolve()
    await root.registry.settled()
    expect(consumer.state).toBe(FiberState.ACTIVE)
    root.link.up = false
    root.reflect.notify(['link'])
    expect((await consumer).missing).toEqual(['link'])
  })

  test('sees an intercept change in place, with no reload', async () => {
    await root.plugin(Tools)
    const row = root.intercept('tools', { a: 1, b: 1 }).extend()
    const { ctx } = await row.inject({ tools: { c: 1 } }, () => void log.push('loaded'))
    row.reflect.setIntercept('tools', { b: 2 })
    expect(ctx.tools.config()).toEqual({ a: 1, b: 2, c: 1 })
    row.reflect.setIntercept('tools', undefined)
    await root.registry.settled()
    expect([ctx.tools.config(), root.tools.config(), log]).toEqual([{ a: 1, b: 1, c: 1 }, {}, ['loaded']])
  })

  test('can mix its members into contexts', async () => {
    const fiber = await root.plugin((ctx) => ctx.mixin(new Tools(ctx).name, { register: 'addTool' }))
    await root.inject(['tools'], (ctx) => ctx.addTool('x'))
    expect([...root.tools.names]).toEqual(['x'])
    await fiber.dispose()
    expect(root.addTool).toBeUndefined()
  })

  test('can be injected by decorators', async () => {
    const initializers = []
    class Late {
      constructor() {
        for (const initialize of initializers) initialize.call(this)
      }
      start() {
        log.push('started')
      }
    }
    Inject('a')(Late, { kind: 'class' })
    Inject('b')(Late.prototype.start, { kind: 'method', addInitializer: (each) => initializers.push(each) })
    const fiber = root.plugin(Late)
    expect(fiber.missing).toEqual(['a'])
    root.provide('a')
    await root.registry.settled()
    log.push('b')
    root.provide('b')
    await root.registry.settled()
    expect(log).toEqual(['b', 'started'])
  })
})

test('realms with one label are one realm, and changes are announced in their realm', async () => {
  const label = Symbol()
  root.on('internal/service', () => log.push('shared'))
  root.on('internal/service', (name, value) => log.push([name, value]), { global: true })
  const fiber = await root.isolate('a', label).plugin((ctx) => ctx.provide('a', 1))
  expect([root.get('a'), root.isolate('a').get('a'), root.isolate('a', label).get('a')]).toEqual([
    undefined,
    undefined,
    1,
  ])
  expect([root.reflect.providerOf('a'), fiber.ctx.reflect.providerOf('a') === fiber]).toEqual([undefined, true])
  await fiber.dispose()
  expect(log).toEqual([
    ['a', 1],
    ['a', undefined],
  ])
})

describe('events', () => {
  test('can be counted and listed', () => {
    const [inside, outside] = [root.extend({ mine: true }), root.extend()]
    const off = inside.on('e', () => 1)
    outside.on('e', () => 2, true)
    inside.on('e', () => 3, true)
    const results = (self) => root.events.listeners('e', self).map(({ callback }) => callback())
    expect([results(), results({ [Context.filter]: (ctx) => ctx.mine })]).toEqual([
      [3, 2, 1],
      [3, 1],
    ])
    expect([off(), off(), root.events.count('e'), root.events.count('other')]).toEqual([true, false, 2, 0])
  })

  test('run the whole rest of a waterfall each time that `next` is called', () => {
    root.on('e', (next) => next() + next())
    root.on('e', (next) => `[${next()}]`)
    expect(root.waterfall('e', () => 'x')).toBe('[x][x]')
  })

  test('gather failures in `parallel`, and log a rejection in `emit`', async () => {
    root.logger.exporter({ export: ({ args }) => log.push(...args) })
    root.on('e', () => Promise.reject('no'))
    root.on('e', () => log.push('ran'))
    await expect(root.parallel('e')).rejects.toMatchObject({ errors: ['no'] })
    root.emit('e')
    await undefined
    expect(log).toEqual(['ran', 'ran', 'no'])
  })
})

describe('the outside', () => {
  const outside = { demand() {}, listen() {}, dispatch: (_mode, _name, _args, local) => local() }

  test('is asked for names that have no local provider', async () => {
    const demand = (name, how) => {
      log.push(`${how} ${name}`)
      if (name !== 'absent') root.provide(name, `remote ${name}`)
    }
    root = new Context({ outside: { ...outside, demand } })
    await root.inject(['a', 'timer'], (ctx) => void log.push(ctx.a, ctx.get('a'), ctx.get('b'), ctx.get('absent')))
    expect(log).toEqual(['inject a', 'get b', 'get absent', 'remote a', 'remote a', 'remote b', undefined])
  })

  test('takes the listeners that it wants, and wraps public dispatches', async () => {
    const listen = (name) => (name === 'far' ? () => log.push('unlistened') : undefined)
    const dispatch = (mode, name, args, local) => `${mode} ${name} ${args} ${local()}`
    root = new Context({ outside: { ...outside, listen, dispatch } })
    const fiber = await root.plugin((ctx) => ['far', 'near', 'internal/x'].map((name) => ctx.on(name, () => 'heard')))
    expect(['far', 'near', 'internal/x'].map((name) => root.bail(name, 1))).toEqual([
      'bail far 1 undefined',
      'bail near 1 heard',
      'heard',
    ])
    await fiber.dispose()
    expect(log).toEqual(['unlistened'])
  })
})

test('the logger names its plugin, honours levels and stops with its exporter', async () => {
  const stop = root.logger.exporter({
    levels: { quiet: 0 },
    export: ({ type, name, args }) => log.push([type, name, ...args]),
  })
  root.logger.exporter({ export: () => JSON.parse('{') })
  await root.plugin({ name: 'myPlugin', apply: (ctx) => ctx.logger.warn('%d', 1) })
  root.logger('quiet').info('dropped')
  root.logger('quiet').error('kept')
  root.intercept('logger', { name: 'renamed' }).logger.debug()
  stop()
  root.logger.error('unheard')
  expect(log).toEqual([
    ['warn', 'my-plugin', '%d', 1],
    ['error', 'quiet', 'kept'],
    ['debug', 'renamed'],
  ])
})

describe('timers', () => {
  test('fire, and end with their fiber', async () => {
    const fiber = await root.inject(['timer'], (ctx) => {
      ctx.setTimeout(() => log.push('timeout'), 5)
      ctx.interval(() => log.push('tick'), 10)
      ctx.timeout(100).catch((error) => log.push(error.message))
    })
    await vi.advanceTimersByTimeAsync(20)
    expect(fiber.getEffects()).toHaveLength(2)
    await fiber.dispose()
    await vi.advanceTimersByTimeAsync(0)
    expect([log, vi.getTimerCount()]).toEqual([['timeout', 'tick', 'tick', 'Context has been disposed'], 0])
  })

  test('can be iterated', async () => {
    const { ctx, dispose } = await root.plugin(() => {})
    const count = async (limit) => {
      let ticks = 0
      for await (const tick of ctx.interval(10)) if (++ticks === limit) return tick ?? ticks
    }
    const results = Promise.allSettled([count(2), count(9)])
    await vi.advanceTimersByTimeAsync(30)
    await dispose()
    expect(await results).toMatchObject([{ value: 2 }, { status: 'rejected' }])
    expect(vi.getTimerCount()).toBe(0)
  })

  test('throttle and debounce', () => {
    const throttled = root.throttle((n) => log.push(`throttled ${n}`), 10)
    const debounced = root.debounce((n) => log.push(`debounced ${n}`), 20)
    for (const n of [1, 2, 3]) [throttled, debounced].forEach((call) => call(n))
    vi.advanceTimersByTime(20)
    debounced(4)
    debounced.dispose()
    vi.advanceTimersByTime(20)
    expect(log).toEqual(['throttled 1', 'throttled 3', 'debounced 3'])
  })
})
