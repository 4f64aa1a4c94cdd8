// What a newcomer sets up in the web app: a folder and a model.
import { readdir } from 'node:fs/promises'
import { dirname, resolve } from 'node:path'
import type { Folder } from '../../sdk/contracts/web-app-views.ts'
import type { ProviderChoice } from '../../sdk/contracts/web-app.ts'
import { UserError } from '../errors.ts'
import { fileError } from '../files/private-file.ts'
import type { Credentials } from '../secrets/index.ts'
import type { ProfilePatch } from './profile-patch.ts'

const maxFolders = 1000
const keyNames = { deepseek: 'DEEPSEEK_API_KEY', openai: 'OPENAI_API_KEY', local: 'LOCAL_API_KEY' }

export async function listFolder(given: string): Promise<Folder> {
  const path = resolve(given)
  const entries = await readdir(path, { withFileTypes: true }).catch((cause: unknown) => {
    throw fileError(path, 'read', cause)
  })
  const folders = entries.filter((entry) => entry.isDirectory() && !entry.name.startsWith('.')).map(({ name }) => name)
  return { path, parent: path === '/' ? undefined : dirname(path), folders: folders.sort().slice(0, maxFolders) }
}

export async function setProvider(
  { credentials, patch }: { credentials: Credentials; patch: ProfilePatch },
  { kind, key = '', url = '', model = '' }: ProviderChoice,
): Promise<void> {
  if (kind !== 'local') return credentials.set(keyNames[kind], key.trim())
  if (!/^https?:$/.test(URL.parse(url)?.protocol ?? '')) {
    throw new UserError("Give the server's URL, such as http://localhost:8000/v1.")
  }
  if (!model.trim()) throw new UserError("Give the model's name, as the server knows it.")
  patch.requireConfigurable('llm-openai')
  if (key.trim()) await credentials.set(keyNames.local, key.trim())
  const provider = { baseURL: url.trim(), defaultModel: model.trim(), ...(key.trim() && { apiKeyEnv: keyNames.local }) }
  await patch.set('llm-openai', ['config', 'providers', 'local'], provider)
}
