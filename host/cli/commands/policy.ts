import { parseArgs } from 'node:util'
import {
  decide,
  defaultLimits,
  describeCapability,
  describeDenial,
  describePrincipal,
} from '../../../policies/index.ts'
import { inlineYaml, limitsFor, policySchema, aCommand, type Policy, type Rule } from '../../../policies/index.ts'
import { AuditLog } from '../../audit/index.ts'
import { exitCodes, UserError } from '../../errors.ts'
import { cordonHome } from '../../paths.ts'
import { holdingInWorkspace, loadPolicy, trustWorkspace, untrustWorkspace } from '../../policy/index.ts'
import { asEnforced, digestOnRecord, oneOf, parseCapability, parsePrincipal } from '../../policy/question.ts'
import { realPath } from '../../sandbox/files.ts'
import { oneLine } from '../../terminal-text.ts'

const help = `Usage: cordon policy <command> [options]

  show                     The rules in force, each with where it is written
  explain WHO WHAT VALUE   May WHO do this, and by which rule? Exits 0 only when it is allowed
  trust                    Let the workspace's .cordon folder take effect, until its content changes
  untrust                  Ignore that folder again
  schema                   The JSON Schema of a policy file

WHO is model, command, plugin:NAME, mcp:NAME, generated:NAME or builtin:NAME.
WHAT is permission, method, event, service, tool, host, read, write or secret.

  --policy NAME|FILE       default, read-only, strict, ci, or a file
  --allow-host HOST[:PORT] As for cordon run; may be repeated
  --workspace DIR          Default: the current folder
  --digest DIGEST          The content digest of WHO, which its grants bind to. Default: the one in its grants
  --json                   Print one JSON value

Example: cordon policy explain command host example.com:443`

const options = {
  policy: { type: 'string' },
  'allow-host': { type: 'string', multiple: true },
  workspace: { type: 'string', default: '.' },
  digest: { type: 'string' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const

export async function main(argv: string[]): Promise<number> {
  const { values, positionals } = parseArgs({ args: argv, options, allowPositionals: true })
  if (values.help) {
    console.log(help)
    return exitCodes.done
  }
  const [word = 'show', ...words] = positionals
  const command = oneOf('policy command', word, ['show', 'explain', 'trust', 'untrust', 'schema'])
  if (words.length !== (command === 'explain' ? 3 : 0)) {
    const takes = command === 'explain' ? 'WHO WHAT VALUE, such as: command host example.com' : 'only options'
    throw new UserError(`"cordon policy ${command}" takes ${takes}. See "cordon policy --help".`)
  }
  const place = { home: cordonHome(process.env), workspace: values.workspace }
  const print = (json: unknown, lines: string[]): void =>
    console.log(values.json ? JSON.stringify(json) : lines.map((line) => oneLine(line, 100_000)).join('\n'))

  if (command === 'schema') {
    console.log(JSON.stringify(policySchema(), null, 2))
  } else if (command === 'trust') {
    const { folder, hash, files } = await trustWorkspace(place)
    const audit = new AuditLog(place.home)
    audit.record({ type: 'grant', principal: { kind: 'builtin', name: 'policy' }, trusted: folder, hash })
    await audit.flush()
    const names = [...files.keys()]
    print({ folder, hash, files: names }, [`Trusted ${folder} until it changes:`, ...names.map((name) => `- ${name}`)])
  } else if (command === 'untrust') {
    const wasTrusted = untrustWorkspace(place)
    print({ wasTrusted }, [wasTrusted ? 'The workspace is no longer trusted.' : 'The workspace was not trusted.'])
  } else {
    const workspace = realPath(place.workspace)
    const loading = { ...place, flag: values.policy, allowHosts: values['allow-host'], env: process.env }
    const { workspaceConfig, files: _, ...policy } = holdingInWorkspace(await loadPolicy(loading), workspace)
    if (workspaceConfig.notice) console.error(workspaceConfig.notice)
    if (command === 'show') {
      print({ ...policy, workspace: workspaceConfig.state }, describePolicy(policy))
      return exitCodes.done
    }
    const assumed = values.digest ? undefined : digestOnRecord(policy, parsePrincipal(words[0]!, undefined))
    if (assumed) console.error(oneLine(`Assuming that its code is still ${assumed}.`))
    const principal = parsePrincipal(words[0]!, values.digest ?? assumed)
    const capability = asEnforced(policy, principal, await parseCapability(words[1]!, words[2]!), workspace)
    const decision = decide(policy, principal, capability)
    const isAllowed = decision.effect === 'allow'
    const sentence = isAllowed
      ? `${describePrincipal(principal)} may ${describeCapability(capability)} (${decision.rule})`
      : describeDenial(principal, capability, decision)
    print({ principal, capability, ...decision }, [`${decision.effect}: ${sentence}`])
    if (!isAllowed && principal.kind === 'builtin') console.error('A built-in also holds what its manifest requests.')
    if (!isAllowed && capability.kind === 'path' && !capability.write) {
      console.error('A sandbox also has system folders, such as /usr, which no rule needs to grant.')
    }
    return isAllowed ? exitCodes.done : exitCodes.failed
  }
  return exitCodes.done
}

function describePolicy(policy: Policy): string[] {
  const describeRule = ({ source, approved: _, remedy: __, ...rule }: Rule): string =>
    `- ${inlineYaml(rule)} # ${source}`
  const limits = Object.entries(limitsFor({ ...policy, rules: [] }, aCommand)).filter(
    ([name, value]) => value !== defaultLimits[name as keyof typeof defaultLimits],
  )
  return [
    `Policy: ${policy.name}`,
    `Unlisted hosts, paths and secrets: ${policy.unlisted}`,
    `The sandbox must guarantee: ${policy.require.join(', ') || 'nothing'}`,
    `Limits: ${limits.length > 0 ? `the defaults, except ${inlineYaml(Object.fromEntries(limits))}` : 'the defaults'}`,
    'Rules:',
    ...policy.rules.map(describeRule),
    ...policy.ceilings.flatMap(({ source, rules }) => [`Ceiling ${source}:`, ...rules.map(describeRule)]),
  ]
}
