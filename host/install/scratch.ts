// A supervisor with a home and a workspace of its own, in which a plugin can be tried. It has no secret and no model.
import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { PolicyText } from '../../policies/index.ts'
import { Harness, type HarnessOptions } from '../harness.ts'

/** What finds a sandbox, and the administrator's ceiling. */
const passedOn = /^(PATH|HOME|TMPDIR|XDG_RUNTIME_DIR|DOCKER_\w+|CORDON_(CEILING|BASE_IMAGE|SANDBOX|IMAGE))$/

export interface ScratchOptions extends Pick<HarnessOptions, 'env' | 'sandbox' | 'notify' | 'rows' | 'resolveHost'> {
  /** `home` and `workspace` are made in it. */
  folder: string
  policy: PolicyText
  /** By their paths in `folder`. */
  files?: Record<string, string>
  secrets?: Record<string, string>
}

export function openScratch({ folder, policy, files, env, secrets, ...options }: ScratchOptions): Promise<Harness> {
  const all = {
    'home/policy.yml': JSON.stringify(policy),
    'home/profiles/scratch/package.json': JSON.stringify({ dsh: { profile: { bundles: ['base'] } } }),
    ...files,
  }
  for (const [name, content] of Object.entries(all)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), content)
  }
  const workspace = join(folder, 'workspace')
  mkdirSync(workspace, { recursive: true })
  const kept = Object.fromEntries(Object.entries(env).filter(([name]) => passedOn.test(name)))
  const replay = { id: 'llm-replay', name: 'cordon:llm-replay', config: { replies: [] } }
  return Harness.open({
    ...{ ...options, workspace, profile: 'scratch' },
    env: { ...secrets, ...kept, CORDON_HOME: join(folder, 'home') },
    rows: [replay, ...(options.rows ?? [])],
  })
}

/** A model that a session can be opened with. Asking it anything fails. */
export const scratchModel = 'replay/replay'
