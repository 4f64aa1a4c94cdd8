// Runs inside the image, with the engine's socket. /shared is a folder that the engine knows by another path, and
// /hidden is in this container's memory.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { expect, onTestFinished, test } from 'vitest'
import { bash, Project } from '../support/cli.ts'
import { dockerEnv } from '../support/docker.ts'

function runIn(parent: string) {
  const workspace = mkdtempSync(`${parent}/project-`)
  onTestFinished(() => rmSync(workspace, { recursive: true }))
  writeFileSync(`${workspace}/in`, 'from outside')
  const calls = [
    bash(`tr a-z A-Z < in > out; hostname; test -e /shared -a -e ${dockerEnv.DOCKER_HOST!.slice(7)} || echo apart`),
  ]
  return { workspace, outcome: new Project({}, dockerEnv).calls(calls, { args: ['--workspace', workspace] }) }
}

test('commands run in a container beside this one, on the same files', async () => {
  const { workspace, outcome } = runIn('/shared')
  const { code, stderr, results } = await outcome
  expect([code, results], stderr).toEqual([0, ['cordon\napart']])
  expect(stderr).toContain('sandbox: docker')
  expect(readFileSync(`${workspace}/out`, 'utf8')).toBe('FROM OUTSIDE')
})

test('a workspace that the engine cannot see stops the run before any request', async () => {
  const { code, stderr, model } = await runIn('/hidden').outcome
  expect([code, model.requests]).toEqual([4, []])
  expect(stderr).toMatch(/docker: .*(marker|source path).*volume/)
})
