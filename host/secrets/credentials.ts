import { statSync } from 'node:fs'
import { join } from 'node:path'
import { parseDocument } from 'yaml'
import { UserError } from '../errors.ts'
import { withFileLock } from '../files/lock.ts'
import { readIfPresent, writePrivateFile } from '../files/private-file.ts'
import { oneLine } from '../terminal-text.ts'
import { parseYaml, readYaml, type YamlFile } from '../text/yaml.ts'
import { SharedRedactor } from './shared-redactor.ts'

export type CredentialSource = 'env' | 'file'

const namePattern = /^[A-Za-z_]\w{0,127}$/
const looksSecret = /(^|_)(API_?KEY|ACCESS_KEY|SECRET_KEY|SECRET|TOKEN)$/
const maxValueLength = 16 * 1024

/** Secrets by name: from the environment, or else from a private file. It checks no policy; its caller does. */
export class Credentials {
  readonly file: string
  /** Knows the file's secrets, the environment's keys and tokens, and every value resolved or set since. */
  readonly redactor: SharedRedactor = new SharedRedactor()
  readonly #env: NodeJS.ProcessEnv

  constructor(home: string, env: NodeJS.ProcessEnv) {
    this.file = join(home, 'credentials.yml')
    this.#env = env
    for (const [name, value] of Object.entries(env)) if (value && looksSecret.test(name)) this.redactor.add(name, value)
    this.#read()
  }

  resolve(name: string): { value: string; source: CredentialSource } | undefined {
    const found = this.#find(name)
    if (found) this.redactor.add(name, found.value)
    return found
  }

  describe(name: string): { configured: boolean; source?: CredentialSource; writable: boolean } {
    const source = this.#find(name)?.source
    return { configured: source !== undefined, ...(source && { source }), writable: source !== 'env' }
  }

  async set(name: string, value: string): Promise<void> {
    if (value.trim() === '' || value.length > maxValueLength) {
      throw new UserError(`A credential has 1 to ${maxValueLength} characters. To remove one, unset it.`)
    }
    await this.#write(name, value)
    this.redactor.add(name, value)
  }

  unset(name: string): Promise<void> {
    return this.#write(name, undefined)
  }

  #find(name: string): { value: string; source: CredentialSource } | undefined {
    if (!namePattern.test(name)) {
      throw new UserError(
        this.redactor.text(`"${oneLine(name, 200)}" is not a credential's name. Use one like API_KEY.`),
      )
    }
    const fromEnv = Object.hasOwn(this.#env, name) ? this.#env[name]?.trim() : undefined
    if (fromEnv) return { value: fromEnv, source: 'env' }
    const value = this.#read().get(name)
    return value ? { value, source: 'file' } : undefined
  }

  async #write(name: string, value: string | undefined): Promise<void> {
    if (this.#find(name)?.source === 'env') {
      throw new UserError(`${name} is set in the environment, which takes precedence. Change it there.`)
    }
    await withFileLock(`${this.file}.lock`, async () => {
      if (!this.#read().has(name) && value === undefined) return
      // Editing the document keeps the user's comments.
      const document = parseDocument((readIfPresent(this.file) ?? '').replace(/\r\n?/g, '\n'))
      if (document.toJS() === null) document.contents = document.createNode({}) as typeof document.contents
      if (value === undefined) document.delete(name)
      else document.set(name, value)
      const text = document.toString({ lineWidth: 0, collectionStyle: 'block' })
      // Throws if the file has outgrown what can be read back.
      parseYaml(text, this.file)
      await writePrivateFile(this.file, text)
    })
  }

  /** No message may quote the file: any part of a mistyped line could be the secret. */
  #read(): Map<string, string> {
    const stats = statSync(this.file, { throwIfNoEntry: false })
    if (!stats) return new Map()
    if (stats.mode & 0o077) throw new UserError(`${this.file} is open to other users. Run: chmod 600 ${this.file}`)
    const advice = 'Write each credential once, on its own line, as NAME: "value".'
    let yaml: YamlFile
    try {
      yaml = readYaml(this.file)
    } catch (error) {
      const position = /^.*?:\d+:\d+(?=: )/.exec((error as Error).message)?.[0]
      throw position ? new UserError(`${position}: Invalid YAML. ${advice}`) : error
    }
    const content = yaml.value ?? {}
    if (typeof content !== 'object' || Array.isArray(content)) throw yaml.error([], advice)
    const values = new Map<string, string>()
    for (const [name, value] of Object.entries(content)) {
      if (!namePattern.test(name) || typeof (value ?? '') !== 'string') throw yaml.error([name], advice)
      values.set(name, value ?? '')
      this.redactor.add(name, value ?? '')
    }
    return values
  }
}
