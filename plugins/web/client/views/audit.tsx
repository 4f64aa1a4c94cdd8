import { ListFilter, ScrollText, ShieldCheck, X } from 'lucide-preact'
import type { VNode } from 'preact'
import { useRef, useState } from 'preact/hooks'
import type { AuditRow } from '../../../../sdk/index.ts'
import { call } from '../api.ts'
import { asText, counted, dateTime, visible } from '../format.ts'
import { useLoaded, useSettled } from '../hooks.ts'
import { Empty, Facts, Header, IconButton, Picker, Problem, SearchBox, Waiting } from '../parts/basics.tsx'
import { Code } from '../parts/markdown.tsx'
import { Prompts } from '../parts/prompts.tsx'
import { sessionOf } from '../state.ts'

const pageRows = 200
const maxRows = 5000

export function Audit(): VNode {
  const [typed, setTyped] = useState('')
  const [type, setType] = useState('')
  const [limit, setLimit] = useState(pageRows)
  const [selected, select] = useState<AuditRow>()
  const query = { type: type || undefined, text: useSettled(typed), limit }
  const loaded = useLoaded(query, () => call('audit', query), 5000)
  const last = useRef(loaded.value)
  const page = (last.current = loaded.value ?? last.current)
  const { value: verdict } = useLoaded('verdict', () => call('verifyAudit', {}))
  const types = [{ value: '', text: 'Every type' }, ...(page?.types ?? []).map((value) => ({ value }))]
  return (
    <>
      <Header>
        <h1 class="grow">Audit</h1>
        {verdict?.ok && (
          <span class="row faint">
            <ShieldCheck class="good" /> The chain is intact
          </span>
        )}
      </Header>
      <Prompts />
      <div class="split">
        <div class="stage">
          <div class="toolbar">
            <SearchBox label="Filter by plugin, host, session…" value={typed} onChange={setTyped} />
            <Picker icon={ListFilter} label="Type" value={type} options={types} onChange={setType} />
            <span class="faint">{page && counted(page.matches, 'record')}</span>
          </div>
          <Problem title="The audit log does not verify">{verdict?.problem}</Problem>
          {!page || loaded.error ? (
            <Waiting error={loaded.error} />
          ) : page.rows.length === 0 ? (
            <Empty icon={ScrollText} title={typed || type ? 'No record matches' : 'Nothing has been recorded yet'}>
              <p>Grants, denials, approvals, connections and crashes are recorded here.</p>
            </Empty>
          ) : (
            <div class="scroll">
              <table class="table">
                <thead>
                  <tr>
                    <th class="wide-only">Time</th>
                    <th>Type</th>
                    <th>Who</th>
                    <th>What</th>
                  </tr>
                </thead>
                <tbody>
                  {page.rows.map((row) => (
                    <tr
                      key={row.seq}
                      tabIndex={0}
                      aria-selected={row.seq === selected?.seq}
                      onClick={() => select(row)}
                      onKeyDown={({ key }) => key === 'Enter' && select(row)}
                    >
                      <td class="wide-only faint">{dateTime(row.time)}</td>
                      <td>
                        <span
                          class={`tag ${['denial', 'crash'].includes(row.type) ? 'bad' : row.type === 'approval' ? 'attention' : ''}`}
                        >
                          {row.type}
                        </span>
                      </td>
                      <td class="clip who">{visible(row.principal)}</td>
                      <td class="clip what">
                        {row.count && `${row.count} × `}
                        {row.summary}
                      </td>
                    </tr>
                  ))}
                </tbody>
              </table>
              {page.matches > limit && limit < maxRows && (
                <p class="pad center">
                  <button onClick={() => setLimit(limit + pageRows)}>Show older</button>
                </p>
              )}
            </div>
          )}
        </div>
        {selected && (
          <aside class="detail stack" aria-label="Record">
            <div class="row">
              <h2 class="grow">Record {selected.seq}</h2>
              <IconButton icon={X} label="Close" onClick={() => select(undefined)} />
            </div>
            <Facts
              facts={{
                Time: dateTime(selected.time),
                Who: visible(selected.principal),
                What: selected.summary,
                Session: selected.session && (
                  <a href={`#/session/${selected.session}`}>{sessionOf(selected.session)?.title ?? selected.session}</a>
                ),
              }}
            />
            <Code language="json" code={asText(selected.detail)} />
          </aside>
        )}
      </div>
    </>
  )
}
