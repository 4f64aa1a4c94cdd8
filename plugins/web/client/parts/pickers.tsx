import { Cpu, Shield } from 'lucide-preact'
import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { welcome } from '../state.ts'
import { Picker } from './basics.tsx'
import { AskText } from './ask-text.tsx'

const another = ' '

export function ModelPicker(props: { value: string; models: string[]; onChange(model: string): unknown }): VNode {
  const { value, models, onChange } = props
  const [isAsking, setAsking] = useState(false)
  const options = [...new Set([value, ...models])].map((model) => ({ value: model, text: model || 'Its last model' }))
  return (
    <>
      <Picker
        icon={Cpu}
        label="Model"
        value={value}
        options={[...options, { value: another, text: 'Another model…' }]}
        onChange={(model) => (model === another ? setAsking(true) : onChange(model))}
      />
      {isAsking && (
        <AskText
          title="Another model"
          label="Provider and model, as in deepseek/deepseek-flash"
          value={value}
          verb="Use"
          onDone={async (model) => onChange(model)}
          onClose={() => setAsking(false)}
        />
      )}
    </>
  )
}

/** The empty value is the user's own policy. */
export function PolicyPicker({ value, onChange }: { value: string; onChange(policy: string): unknown }): VNode {
  const shipped = welcome.value!.policies.map((policy) => ({ value: policy, text: `Policy: ${policy}` }))
  const options = [{ value: '', text: 'Your policy' }, ...shipped]
  return (
    <Picker
      icon={Shield}
      label="Policy"
      value={shipped.length > 0 ? value : ''}
      options={options}
      onChange={onChange}
    />
  )
}
