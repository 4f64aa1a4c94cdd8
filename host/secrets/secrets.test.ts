import * as fc from 'fast-check'
import { chmodSync, readFileSync, statSync } from 'node:fs'
import { describe, expect, it } from 'vitest'
import { scratch } from '../policy/fixtures/scratch.ts'
import { Credentials, Redactor } from './index.ts'

const secret = 'sk-01"23/456789abcdef'

describe('Redactor', () => {
  const redactor = new Redactor([
    ['KEY', secret],
    ['SHORT', 'none'],
  ])

  it('replaces a secret as it is, in JSON, in a URL and in base64', () => {
    expect(redactor.text(`a ${secret} none ${secret}`)).toBe('a [redacted:KEY] none [redacted:KEY]')
    const encoded = ['', 'u:', 'ab:c'].map((prefix) => btoa(prefix + secret))
    for (const text of [JSON.stringify(secret), encodeURIComponent(secret), ...encoded]) {
      expect(redactor.text(text)).toContain('[redacted:KEY]')
    }
  })

  it('redacts keys and values, and copies only what changes', () => {
    const clean = { list: [1, null, 'text'] }
    const result = redactor.value({ clean, [secret]: [{ deep: secret }] })
    expect(result).toEqual({ clean, '[redacted:KEY]': [{ deep: '[redacted:KEY]' }] })
    expect(result.clean).toBe(clean)
  })

  it('moves a cut out of a secret, and for nothing less than a whole one', () => {
    const text = `ab${secret}${secret}cd`
    const kept = new Set(Array.from(text, (_, length) => redactor.text(redactor.startOf(text, length))))
    const one = '[redacted:KEY]'
    expect([...kept]).toEqual(['', 'a', 'ab', `ab${one}`, `ab${one}${one}`, `ab${one}${one}c`])
    expect(redactor.startOf(`${secret.slice(0, -1)}?`, 12)).toBe(secret.slice(0, 12))
  })

  it('holds back only what could become a secret', () => {
    const stream = redactor.stream()
    const chunks = ['ready> ', 'is sk-01', secret.slice(5), ' sk-0']
    expect([...chunks.map(stream.write), stream.end()]).toEqual(['ready> ', 'is ', '[redacted:KEY]', ' ', 'sk-0'])
  })

  it('streams the same text however it is cut, with secrets that overlap', () => {
    const letters = (minLength, maxLength) => fc.string({ unit: fc.constantFrom('a', 'b'), minLength, maxLength })
    const property = fc.property(
      fc.array(letters(8, 11), { minLength: 1, maxLength: 3 }),
      fc.array(fc.oneof(fc.nat(2), letters(0, 6))),
      fc.integer({ min: 1, max: 13 }),
      (values, parts, size) => {
        const subject = new Redactor(values.map((value, index) => [`S${index}`, value]))
        const text = parts.map((part) => (typeof part === 'number' ? values[part % values.length] : part)).join('')
        const stream = subject.stream()
        const output = (text.match(new RegExp(`.{1,${size}}`, 'g')) ?? []).map(stream.write).join('') + stream.end()
        return output === subject.text(text) && !values.some((value) => output.includes(value))
      },
    )
    fc.assert(property, { seed: 7, numRuns: 2000 })
  })
})

describe('Credentials', () => {
  it("hides a plugin's keys, and lets it hide no words, host or audit record", () => {
    const { redactor } = new Credentials(scratch().home, {})
    const plain = 'do not run this, additionalProperties, api1.example.com'
    redactor.addKeptBy('notes', JSON.stringify({ token: 'gho_16C7e42F292c6912', plain }))
    expect(redactor.text(`gho_16C7e42F292c6912 ${plain}`)).toBe(`[redacted:PLUGIN_CREDENTIAL] ${plain}`)
    expect(redactor.users.find('gho_16C7e42F292c6912')).toEqual([])
  })

  it('prefers the environment and will not pretend to change it', async () => {
    const { home, write } = scratch()
    write('home/credentials.yml', 'A: from-the-file\nB: only-in-the-file\n')
    const credentials = new Credentials(home, { A: 'from-the-env', B: '', OTHER_TOKEN: secret })
    expect(credentials.redactor.text(`only-in-the-file ${secret}`)).toBe('[redacted:B] [redacted:OTHER_TOKEN]')
    expect(credentials.resolve('A')).toEqual({ value: 'from-the-env', source: 'env' })
    expect(credentials.redactor.text('from-the-env')).toBe('[redacted:A]')
    expect(credentials.describe('B')).toEqual({ configured: true, source: 'file', writable: true })
    expect(credentials.resolve('constructor')).toBeUndefined()
    await expect(credentials.set('A', 'x')).rejects.toThrow('set in the environment')
  })

  it.each([undefined, '# mine\n', '\uFEFF# mine\r\nOLD: kept\r\n'])(
    'sets and unsets in a file that held %j',
    async (text) => {
      const { home, write } = scratch()
      if (text) write('home/credentials.yml', text)
      const credentials = new Credentials(home, {})
      const values = { A: '0123', B: 'two\nlines: #x', C: secret }
      await Promise.all(Object.entries(values).map(([name, value]) => credentials.set(name, value)))
      for (const [name, value] of Object.entries(values))
        expect(new Credentials(home, {}).resolve(name).value).toBe(value)
      await credentials.unset('C')
      expect(credentials.describe('C').configured).toBe(false)
      expect(statSync(credentials.file).mode & 0o777).toBe(0o600)
      expect(readFileSync(credentials.file, 'utf8')).toContain(text ? '# mine' : 'A: "0123"')
    },
  )

  it('refuses a file that others can read', () => {
    const { home, write } = scratch()
    chmodSync(write('home/credentials.yml', 'A: b'), 0o644)
    expect(() => new Credentials(home, {})).toThrow('chmod 600')
  })

  it.each(['A: *hunter2', 'A: !hunter2 x', 'A=hunter2', 'A: [hunter2]', 'A: 012345'])(
    'locates the mistake in %j without quoting it',
    (text) => {
      const { home, write } = scratch()
      write('home/credentials.yml', text)
      expect(() => new Credentials(home, {})).toThrow(/credentials\.yml:1:\d+: (Invalid YAML\. )?Write each/)
    },
  )
})
