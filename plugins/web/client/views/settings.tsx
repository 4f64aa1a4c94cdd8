// A form drawn from a plugin's schemastery schema, which arrives as data. The plugin's own cell checks the values.
import type { TargetedSubmitEvent, VNode } from 'preact'
import { useRef, useState } from 'preact/hooks'
import type { SettingsDescriptor, SettingsEdit } from '../../../../sdk/index.ts'
import { call } from '../api.ts'
import { asRecord, asText } from '../format.ts'
import { useAction, useLoaded } from '../hooks.ts'
import { Problem } from '../parts/basics.tsx'
import type { Site } from './plugins.tsx'

interface Field {
  path: string[]
  /** Whatever has no control of its own is edited as JSON. */
  kind: 'string' | 'number' | 'boolean' | 'secret' | 'choice' | 'json'
  description: string
  options: unknown[]
  value: unknown
}

const maxDepth = 5
const maxFields = 200

export function Settings({ site, plugin, state }: { site: Site; plugin: string; state: string }): VNode {
  // Saving a config restarts the plugin, and the form stays on show meanwhile.
  const [stateAtSave, setStateAtSave] = useState<string>()
  const { value, error, reload } = useLoaded(stateAtSave ?? state, () => call('settings', { ...site, key: plugin }))
  const last = useRef(value)
  const forms = (last.current = value ?? last.current) ?? []
  async function save({ ns: namespace, revision }: SettingsDescriptor, edits: SettingsEdit[]): Promise<void> {
    setStateAtSave(state)
    try {
      await call('saveSettings', { ...site, key: plugin, namespace, revision, edits })
    } finally {
      setStateAtSave(undefined)
      reload()
    }
  }
  return (
    <>
      <Problem>{error}</Problem>
      {forms.map((form) => (
        <Form key={form.ns} form={form} onSave={(edits) => save(form, edits)} />
      ))}
    </>
  )
}

function Form({
  form,
  onSave,
}: {
  form: SettingsDescriptor
  onSave(edits: SettingsEdit[]): Promise<void>
}): VNode | null {
  const fields = fieldsOf(form)
  /** Only what the user has touched is written, so the rest goes on following its default. */
  const [typed, setTyped] = useState<Record<number, string>>({})
  const [isSaved, setSaved] = useState(false)
  const { run, error, isBusy } = useAction()
  const isChanged = Object.keys(typed).length > 0

  function save(event: TargetedSubmitEvent<HTMLFormElement>): void {
    event.preventDefault()
    run(async () => {
      await onSave(Object.entries(typed).map(([index, text]) => editOf(fields[Number(index)]!, text)))
      setTyped({})
      setSaved(true)
    })
  }

  if (fields.length === 0) return null
  return (
    <form class="stack" aria-label={`Settings: ${form.ns}`} onSubmit={save}>
      <h3>{form.ns === 'Config' ? 'Configuration' : `Settings: ${asText(form.ns)}`}</h3>
      {fields.map((field, index) => (
        <label class="field">
          {field.path.join('.')}
          <Control
            field={field}
            text={typed[index] ?? shown(field)}
            onChange={(text) => setTyped({ ...typed, [index]: text })}
          />
          {field.description && <span class="faint">{field.description}</span>}
        </label>
      ))}
      <Problem>{error}</Problem>
      <div class="row">
        <button class="primary" disabled={isBusy || !isChanged}>
          Save
        </button>
        {isSaved && !isChanged && (
          <span class="faint" role="status">
            {form.applies === 'restart' ? 'Saved. Restart the plugin to apply it.' : 'Saved.'}
          </span>
        )}
      </div>
    </form>
  )
}

function Control({ field, text, onChange }: { field: Field; text: string; onChange(text: string): void }): VNode {
  const { kind, options, value } = field
  const onInput = ({ currentTarget }: { currentTarget: { value: string } }): void => onChange(currentTarget.value)
  if (kind === 'json') return <textarea class="mono" rows={4} value={text} onInput={onInput} />
  if (kind === 'boolean')
    return <input type="checkbox" checked={text === 'true'} onChange={() => onChange(String(text !== 'true'))} />
  if (kind === 'secret')
    return (
      <input
        type="password"
        autocomplete="off"
        placeholder={value ? 'Set. Type to replace it' : ''}
        value={text}
        onInput={onInput}
      />
    )
  if (kind === 'choice') {
    return (
      <select value={text} onChange={onInput}>
        <option value="">The default</option>
        {options.map((option) => (
          <option value={JSON.stringify(option)}>{asText(option)}</option>
        ))}
      </select>
    )
  }
  return kind === 'number' ? (
    <input type="number" step="any" value={text} onInput={onInput} />
  ) : (
    <input value={text} onInput={onInput} />
  )
}

function shown({ kind, value }: Field): string {
  if (value === undefined || kind === 'secret') return ''
  return kind === 'string' ? asText(value) : JSON.stringify(value, null, kind === 'json' ? 2 : 0)
}

function editOf({ kind, path }: Field, text: string): SettingsEdit {
  if (text === '') return { op: 'unset', path }
  if (kind === 'number') return { op: 'set', path, value: Number(text) }
  try {
    return { op: 'set', path, value: kind === 'string' || kind === 'secret' ? text : JSON.parse(text) }
  } catch {
    throw new Error(`${path.join('.') || 'That'} is not JSON.`)
  }
}

function fieldsOf({ schema, value, secrets }: SettingsDescriptor): Field[] {
  const { uid, refs } = asRecord(schema)
  const nodeOf = (id: unknown): Record<string, unknown> => asRecord(asRecord(refs)[asText(id)])
  const known = (Array.isArray(secrets) ? secrets : []).map(asRecord)
  function* walk(id: unknown, path: string[], value: unknown): Generator<Field | undefined> {
    const { type, dict, list, meta } = nodeOf(id)
    const branches = Array.isArray(list) ? list.map(nodeOf) : []
    const field = {
      path,
      value,
      description: asText(asRecord(meta).description),
      options: branches.map((branch) => branch.value),
    }
    const isInside = (secret: Record<string, unknown>): boolean =>
      path.every((key, index) => asRecord(secret.path)[index] === key)
    if (asRecord(meta).role === 'secret') yield { ...field, kind: 'secret', value: known.find(isInside)?.set }
    else if (type === 'object' && path.length < maxDepth) {
      for (const [key, child] of Object.entries(asRecord(dict)))
        yield* walk(child, [...path, key], asRecord(value)[key])
    } else if (type === 'string' || type === 'number' || type === 'boolean') yield { ...field, kind: type }
    else if (type === 'union' && branches.every((branch) => branch.type === 'const')) yield { ...field, kind: 'choice' }
    // A value that has had a secret taken out would lose it when saved.
    else yield known.some((secret) => secret.set && isInside(secret)) ? undefined : { ...field, kind: 'json' }
  }
  return [...walk(uid, [], value).take(maxFields)].filter((field) => field !== undefined)
}
