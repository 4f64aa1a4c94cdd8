import { expect, onTestFinished, test, vi } from 'vitest'
import { describeBackends, noDockerEnv } from '../../../tests/support/docker.ts'
import { scene } from '../../sandbox/fixtures/scene.ts'
import { main } from './doctor.ts'

function setUp(backend: { env: Record<string, string> } = { env: noDockerEnv }) {
  const place = scene(backend)
  onTestFinished(() => void vi.unstubAllEnvs().restoreAllMocks())
  const model = { DEEPSEEK_API_KEY: '', DEEPSEEK_BASE_URL: '', OPENAI_API_KEY: '', OPENAI_BASE_URL: '' }
  async function print(variables: Record<string, string>, ...flags: string[]) {
    const env = { ...model, ...place.env, CORDON_HOME: place.home, ...variables }
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value)
    let out = ''
    vi.spyOn(console, 'log').mockImplementation((line) => (out += `${line}\n`))
    return { code: await main(['--workspace', place.workspace, ...flags]), out }
  }
  async function doctor(variables: Record<string, string> = {}, ...flags: string[]) {
    const { code, out } = await print(variables, '--json', ...flags)
    const { ok, checks } = JSON.parse(out)
    return { code, ok, ...Object.fromEntries(checks.map(({ name, status, detail }) => [name, `${status} ${detail}`])) }
  }
  return { ...place, print, doctor }
}

describeBackends('doctor', (backend) => {
  test('passes a working machine, names its sandbox and shows no secret', async () => {
    const variables = { DEEPSEEK_API_KEY: 'sk-hidden-0123456789', DEEPSEEK_BASE_URL: 'http://me:hidden@127.0.0.1:9/v1' }
    const { code, out } = await setUp(backend).print(variables)
    expect(code).toBe(0)
    expect(out).toMatch(new RegExp(`^ok +sandbox +runs will use ${backend.name}$`, 'm'))
    expect(out).toMatch(/^ok +model +DEEPSEEK_API_KEY is in the environment; .* http:\/\/127.0.0.1:9$/m)
    expect(out).not.toContain('hidden')
  })
})

test('without a sandbox it exits 4 with both remedies', async () => {
  expect(await setUp().doctor({ PATH: '' })).toMatchObject({
    code: 4,
    ok: false,
    docker: expect.stringContaining('start Docker'),
    bwrap: expect.stringContaining('install bubblewrap'),
  })
})

test('no model is a warning; a bad URL or an exposed key file is a failure', async () => {
  const { doctor, write } = setUp()
  expect(await doctor()).toMatchObject({ code: 0, ok: true, model: expect.stringMatching(/^warn .*DEEPSEEK_API_KEY/) })
  expect(await doctor({ OPENAI_BASE_URL: 'localhost:8000' })).toMatchObject({
    code: 1,
    model: expect.stringMatching(/^fail OPENAI_BASE_URL is not an http/),
  })
  write('cordon/credentials.yml', 'OPENAI_API_KEY: sk-0123456789', 0o644)
  expect(await doctor()).toMatchObject({ code: 1, model: expect.stringContaining('chmod 600') })
})

test('a bad home, workspace and policy are each reported, and the sandbox is still tried', async () => {
  const { doctor, write, userHome } = setUp()
  const variables = { CORDON_HOME: write('file', '') }
  expect(await doctor(variables, '--workspace', userHome, '--policy', 'strikt')).toMatchObject({
    code: 1,
    home: expect.stringMatching(/^fail .*CORDON_HOME/),
    workspace: expect.stringMatching(/^fail .*your home folder/),
    policy: expect.stringMatching(/^fail .*Did you mean "strict"/),
    sandbox: 'ok runs will use bwrap',
  })
})
