// Stored sessions of any length, written straight to disk.
import { linkSync, mkdirSync } from 'node:fs'
import { toLine } from '../../host/services/sessions/format.ts'
import { logFile, sessionDirectory } from '../../host/services/sessions/store.ts'
import type { Scene } from './scene.ts'
import { repeat } from './stand-ins.ts'

const words = (text: string): object[] => [{ type: 'text', text }]

function message(role: string, kind: string, content: object[]): object {
  return { id: crypto.randomUUID(), role, content, source: { kind } }
}

function eventsOf(turn: number, id: string): [type: string, data: object][] {
  const [at, callId] = [{ turn, step: 1 }, `stored-${turn}`]
  const call = { name: 'bash', arguments: JSON.stringify({ command: `make part-${turn}` }) }
  const reply = [...words(`Answer **${turn}**:\n\n- one\n- two`), { type: 'tool-call', id: callId, ...call }]
  const result = { type: 'tool-result', toolCallId: callId, content: words('a line of output\n'.repeat(20)) }
  return Object.entries({
    'turn/start': { turn },
    'step/start': at,
    'user/message': message('user', 'user', words(`Question ${turn} of ${id}.`)),
    'assistant/message': { ...at, message: message('assistant', 'model', reply) },
    'tool/call': { ...at, callId, ...call },
    'tool/result': { ...at, message: message('user', 'tool', [result]) },
    'step/end': at,
    'turn/end': { turn, reason: { kind: 'completed' } },
  })
}

/** Each turn is one step, and begins with "Question TURN of ID." */
export function storeSession(scene: Scene, id: string, turns: number): void {
  const header = { version: 1, id, createdAt: 1, cwd: scene.workspace, agentPreset: 'standard', sandbox: 'bwrap' }
  const events = repeat(turns, (index) => eventsOf(index + 1, id)).flat()
  const records = [header, ...events.map(([type, data], seq) => ({ seq, time: seq * 20, type, data }))]
  scene.write(`../cordon-home/sessions/${id}/events.jsonl`, records.map(toLine).join(''))
}

/** Another session with the same log, which takes no room. */
export function linkSession({ home }: Scene, original: string, id: string): void {
  mkdirSync(sessionDirectory(home, id))
  linkSync(logFile(home, original), logFile(home, id))
}
