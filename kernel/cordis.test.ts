// Each script runs on this kernel and on @deepseek-ai/cordis, and must observe the same things.
import * as cordis from '@deepseek-ai/cordis'
import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import * as kernel from './index.ts'

const quiet = () => new Promise((resolve) => setImmediate(resolve))
const attempt = (action) => {
  try {
    return action()
  } catch (error) {
    return error.message
  }
}

async function observe(runtime, script) {
  const seen = []
  await script(new runtime.Context(), (...values) => void seen.push(values), runtime)
  return seen
}

const scripts = {
  async 'states through a life'(root, see) {
    root.on('internal/status', (fiber, old) => see(fiber.name, old, fiber.state))
    root.on('internal/plugin', (fiber) => see(fiber.uid))
    const fiber = root.plugin({ name: 'user', inject: ['a'], apply: (ctx, config) => see(ctx.a, config) }, 'config')
    const withdraw = root.provide('a', 1)
    await fiber
    await withdraw()
    root.provide('a', 2)
    await (await fiber).restart()
    await fiber.dispose()
    see(attempt(() => fiber.ctx.effect(() => {})))
  },

  async 'access rules'(root, see) {
    root.provide('fromRoot', 0)
    await root.plugin((ctx) => void ctx.provide('a', 1))
    await root.plugin((ctx) => {
      see(
        attempt(() => ctx.a),
        ctx.get('a'),
        ctx.get('none'),
        ctx.fromRoot,
        'a' in ctx,
        'none' in ctx,
      )
      see(
        attempt(() => ctx.set('a', 2)),
        attempt(() => (ctx.b = 2)),
        attempt(() => ctx.provide('a', 2)),
      )
      ctx.provide('own', 1)
      ctx.own = 2
      see(ctx.own, ctx.get('own'), ctx.get('own', false))
    })
    await root.inject(['a'], async (ctx) => void (await ctx.plugin((child) => see(child.a))))
    see(
      root.a,
      root.none,
      attempt(() => root.plugin({})),
    )
  },

  async effects(root, see) {
    const fiber = await root.plugin((ctx) => {
      ctx.effect(() => () => see('first'), 'first')
      ctx.effect(function* () {
        yield () => see(1)
        yield ctx.on('event', () => {})
        yield async () => see(2)
      }, 'generator')
      see(attempt(() => ctx.effect(() => 5)))
      return () => see('returned')
    })
    see(fiber.getEffects())
    await fiber.dispose()
    const dispose = await root.effect(async function* () {
      yield () => see('a')
      yield () => see('b')
    })
    await dispose()
    await dispose()
  },

  async services(root, see, { Service }) {
    class Greeter extends Service {
      static inject = ['word']
      constructor(ctx) {
        super(ctx, 'greeter')
      }
      [Service.invoke](name) {
        return `${this.ctx.fiber.name} greets ${name}`
      }
      hold() {
        this.ctx.effect(() => () => see('released'))
        return [this.ctx.fiber.name, this.ctx.word, this[Service.resolveConfig]({ a: 0, z: 0 }, { b: 3 })]
      }
    }
    await root.plugin((ctx) => void ctx.provide('word', 'hello'))
    await root.plugin(Greeter)
    const fiber = await root.intercept('greeter', { a: 1, c: 1 }).plugin({
      name: 'caller',
      inject: { greeter: { b: 2, c: 2 } },
      apply(ctx) {
        see(ctx.greeter('you'), ctx.greeter instanceof Greeter)
        see(ctx.greeter.hold())
      },
    })
    await fiber.dispose()
  },

  async config(root, see) {
    const validate = (n) => (n > 0 ? { value: n * 2 } : { issues: [{ message: 'too small', path: ['n'] }] })
    const plugin = { Config: { '~standard': { validate } }, apply: (_ctx, config) => see(config) }
    await root.plugin(plugin, 0).then(undefined, (error) => see(error.name, error.message))
    const fiber = await root.plugin(plugin, 1)
    fiber.update(2)
    await fiber.await()
    see(
      attempt(() => fiber.update(0)),
      fiber.state,
      fiber.config,
      root.registry.size,
    )
  },

  async events(root, see, { Context }) {
    root.on('ask', () => false)
    root.on('ask', (n) => n + 1)
    root.once('ask', () => 'once', true)
    see(root.bail('ask', 1), root.bail('ask', 1), await root.serial('ask', 2), await root.parallel('ask', 3))
    root.on('wrap', (text, next) => `a(${next()})${text}`)
    root.on('wrap', (_text, next) => `b(${next()})`, { prepend: true })
    see(root.waterfall('wrap', '!', () => 'core'))
    for (const scope of ['x', 'y']) {
      root.extend({ scope }).on('scoped', () => see(scope))
      root.extend({ scope }).on('scoped', () => see(scope, 'global'), { global: true })
    }
    root.emit({ [Context.filter]: (ctx) => ctx.scope === 'y' }, 'scoped')
  },
}

test.each(Object.entries(scripts))('%s', async (_name, script) => {
  const expected = await observe(cordis, script)
  expect(expected.length).toBeGreaterThan(2)
  expect(await observe(kernel, script)).toEqual(expected)
})

test('random graphs with realms come to rest in the same states, after the same loads', async () => {
  const toggle = fc.record({ row: fc.nat(7), needs: fc.uniqueArray(fc.nat(3), { maxLength: 2 }) })
  const play = (toggles) => async (root, see) => {
    const realms = [root, root.isolate('s0').isolate('s1').isolate('s2').isolate('s3')]
    const fibers = new Map()
    const log = []
    for (const [step, { row, needs }] of toggles.entries()) {
      const inject = needs.map((index) => `s${index}`)
      const apply = (ctx) => {
        log.push(`load ${step} ${inject.map((name) => ctx[name])}`)
        ctx.provide(`s${row % 4}`, step)
        return () => log.push(`unload ${step} ${inject.map((name) => ctx[name])}`)
      }
      fibers.get(row)?.dispose()
      if (!fibers.delete(row)) fibers.set(row, realms[row >> 2].plugin({ inject, apply }))
      await quiet()
      see(
        log.splice(0).sort(),
        [...fibers.values()].map((fiber) => fiber.state),
      )
    }
  }
  const property = fc.asyncProperty(fc.array(toggle, { maxLength: 30, size: 'max' }), async (toggles) => {
    expect(await observe(kernel, play(toggles))).toEqual(await observe(cordis, play(toggles)))
  })
  await fc.assert(property, { seed: 1, numRuns: 60 })
})
