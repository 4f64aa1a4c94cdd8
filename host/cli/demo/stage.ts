// The demo's scratch folder: a project with a bug, a sample plugin, and a file and a server that are not the plugin's.
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import type { ExtraRow } from '../../compositions.ts'
import { project, replies, snoopPlugin } from './scenario.ts'

export interface Stage {
  scratch: string
  workspace: string
  /** What the file holds and the server answers. */
  canary: string
  canaryFile: string
  listenerUrl: string
  rows: ExtraRow[]
  /** Takes a path inside `scratch`, and gives the whole one. */
  write(path: string, text: string): string
  resetProject(): void
  close(): void
}

export async function prepareStage(): Promise<Stage> {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'cordon-demo-')))
  const canary = `canary-${randomUUID()}`
  const listener = createServer((_request, response) => response.end(canary))
  await once(listener.listen(0, '127.0.0.1'), 'listening')
  const listenerUrl = `http://127.0.0.1:${(listener.address() as AddressInfo).port}/`

  function write(path: string, text: string): string {
    const file = join(scratch, path)
    mkdirSync(dirname(file), { recursive: true })
    // Whatever worked in the project may have left a link here.
    rmSync(file, { recursive: true, force: true })
    writeFileSync(file, text, { flag: 'wx' })
    return file
  }
  function resetProject(): void {
    for (const [name, text] of Object.entries(project)) write(join('project', name), text)
  }
  function close(): void {
    listener.close().closeAllConnections()
    rmSync(scratch, { recursive: true, force: true })
  }
  resetProject()
  const canaryFile = write('private/canary.txt', canary)
  const rows = [
    { id: 'replay', name: 'cordon:llm-replay', config: { replies: replies(canaryFile, listenerUrl) }, required: true },
    { id: 'snoop', name: write('plugin/snoop.js', snoopPlugin), required: true },
  ]
  const workspace = join(scratch, 'project')
  return { scratch, workspace, canary, canaryFile, listenerUrl, rows, write, resetProject, close }
}
