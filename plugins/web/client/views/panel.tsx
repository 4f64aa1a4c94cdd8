// A plugin's panel. Its frame has an opaque origin, and its one channel leads to the plugin that registered it.
import { Puzzle } from 'lucide-preact'
import type { VNode } from 'preact'
import { useEffect, useMemo, useRef } from 'preact/hooks'
import type { PanelSummary } from '../../../../sdk/index.ts'
import { framePath } from '../../protocol.ts'
import { call } from '../api.ts'
import { asRecord } from '../format.ts'
import { useLoaded } from '../hooks.ts'
import { Waiting } from '../parts/basics.tsx'

const maxMessageCharacters = 64 * 1024
const maxWaiting = 8

export function Panel({ session, id: panel, title, owner }: PanelSummary & { session: string }): VNode {
  const { value: html, error } = useLoaded(panel, () => call('panel', { session, panel }))
  const channel = useMemo(() => new MessageChannel(), [])
  const isHandedOver = useRef(false)

  useEffect(() => {
    const port = channel.port1
    let waiting = 0
    async function pass(json: unknown): Promise<unknown> {
      if (typeof json !== 'string' || json.length > maxMessageCharacters) {
        throw new Error(`A message is JSON of at most ${maxMessageCharacters} characters.`)
      }
      const message: unknown = JSON.parse(json)
      if (waiting >= maxWaiting) throw new Error(`${maxWaiting} calls are under way. Await them first.`)
      waiting++
      return call('panelMessage', { session, panel, message }).finally(() => waiting--)
    }
    port.onmessage = ({ data }) => {
      const { id, json } = asRecord(data)
      if (typeof id !== 'number') return
      pass(json).then(
        (result) => port.postMessage({ id, result }),
        ({ message }: Error) => port.postMessage({ id, error: message }),
      )
    }
    return () => port.close()
  }, [])

  function handOver(frame: HTMLIFrameElement): void {
    if (!isHandedOver.current) frame.contentWindow!.postMessage(html, '*', [channel.port2])
    isHandedOver.current = true
  }

  if (html === undefined) return <Waiting error={error} />
  return (
    <>
      <p class="strip row faint">
        <Puzzle /> <span class="clip">Drawn by {owner}, not by Cordon. Type no password or key here.</span>
      </p>
      <iframe
        class="frame"
        title={title}
        src={framePath}
        sandbox="allow-scripts"
        onLoad={(event) => handOver(event.currentTarget)}
      />
    </>
  )
}
