import { permissions } from '../sdk/contracts/permissions.ts'
import { defaultLimits } from '../sdk/limits.ts'
import { guarantees, principalKinds, shippedPolicies } from './types.ts'

/** The JSON Schema of a policy file. policy.schema.json is its published copy: `cordon policy schema` prints it. */
export function policySchema(): object {
  const text = { type: 'string', minLength: 1 }
  const list = (items: object, description?: string): object => ({ description, type: 'array', items })
  const record = (properties: object, required?: string[]): object => ({
    type: 'object',
    additionalProperties: false,
    required,
    properties,
  })
  const textOr = (properties: object, required: string[]): object => ({
    ...record(properties, required),
    type: ['string', 'object'],
    minLength: 1,
  })
  const access = { $ref: '#/definitions/access' }
  const limits = { $ref: '#/definitions/limits' }
  const kind = { enum: principalKinds }
  const hosts = list(text, 'host, *.host, *, an address or group:NAME; add :port to allow one port only')

  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'Cordon policy',
    ...record({
      $schema: text,
      version: { enum: [1] },
      extends: { description: 'The shipped policy that this file builds on', enum: shippedPolicies },
      unlisted: { description: 'What happens to a host, path or secret that no rule covers', enum: ['ask', 'deny'] },
      require: list({ enum: guarantees }, 'What the sandbox must guarantee'),
      limits,
      rules: list(
        record({
          for: { if: { type: 'array' }, then: { ...list(kind), minItems: 1 }, else: kind },
          name: text,
          digest: { ...text, description: 'The content digest that a grant to a third party binds to' },
          allow: access,
          ask: access,
          deny: access,
          limits,
        }),
        'Deny beats ask beats allow, in any order',
      ),
    }),
    definitions: {
      access: record({
        permissions: list({ enum: Object.keys(permissions) }),
        methods: list(text, 'service.method'),
        events: list(text),
        services: list(text, 'Services that plugins provide without a contract'),
        tools: list(text),
        hosts,
        paths: list(textOr({ path: text, write: { type: 'boolean' } }, ['path']), 'A bare path means reading it'),
        secrets: list(textOr({ name: text, hosts }, ['name', 'hosts']), 'A bare name is bound to the hosts beside it'),
        readWithNetwork: { description: "Covers a third party that can also read the user's data", type: 'boolean' },
      }),
      limits: record(
        Object.fromEntries(
          // The maximum is the longest delay that a timer takes.
          Object.entries(defaultLimits).map(([name, value]) => [
            name,
            { type: 'integer', minimum: 1, maximum: 2 ** 31 - 1, default: value },
          ]),
        ),
      ),
    },
  }
}
