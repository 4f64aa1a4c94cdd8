// What a plugin's code suggests that it will need, beyond the services that it injects. These are guesses.
import { hostProblem } from '../policy/policy-file.ts'

export interface Hint {
  grant: string
  note?: string
}

/** A worker meets the workspace as its working folder, or as a path that the model gives to a tool. */
const meetsWorkspace =
  /\bcwd\b|\b(args|params)\??\.\w{0,20}(path|dir|file|folder|root)|(path|dir|directory|file|folder|root)s?['"]?:\s*\{\s*type:/i

const signsOf: (Hint & { signs: RegExp[]; needsNode?: boolean })[] = [
  { grant: 'workspace:read', signs: [meetsWorkspace, /['"](node:)?(fs|child_process)/], needsNode: true },
  {
    grant: 'workspace:write',
    signs: [meetsWorkspace, /\b(writeFile|appendFile|createWriteStream|child_process)/],
    needsNode: true,
  },
  { grant: 'shell', signs: [/\bchild_process['"]/], note: "without it, it finds only the system's programs" },
  {
    grant: 'conversation:read',
    signs: [
      /session\??\.events\b|\.(deriveMessages|eventAt|snapshotEvents|ownEvents|requestHeader)\b|['"]sessionTitle['"]/i,
    ],
  },
  { grant: 'sessions:other', signs: [/session(Query|Persistence)/], note: 'without it, it sees only open sessions' },
  { grant: 'rows:other', signs: [/\bloader\b['")?]*\.entries\b/], note: 'without it, it sees only its own rows' },
  { grant: 'agents:create', signs: [/\bagents\??\.(create|resume)\(/] },
  { grant: 'agents:drive', signs: [/\.(followup|steer)\(|agent\??\.(inject|cancel)\(/i] },
  { grant: 'llm:stream', signs: [/\.(resolveModelInfo|resolveCallConfig)\b|\bllm\??\.prepareCall\(/] },
  { grant: 'conversation:read', signs: [/\binstallModelSelection\b/] },
  { grant: 'rewrite', signs: [/\binstallModelSelection\b/], note: "without it, it cannot change a session's model" },
  { grant: 'tool:web_search', signs: [/\bweb['")!?]*\s*\.search\(/] },
  {
    grant: 'rewrite',
    signs: [
      /\.on\(\s*['"](tools\/(post-)?execute|agent\/(pre-step|request(-error)?)|llm\/stream|system-prompt\/assemble)['"]/,
    ],
    note: 'without it, its listeners can only watch and refuse',
  },
]

/** Of each kind. Others become approvals when it reaches for them. */
const maxNamed = 3

const calledTool = /\btools\??\.execute\(\s*\{[^}]{0,200}?\bname:\s*['"]([\w-]{1,64})['"]/g
const keyName = /(?:\benv\??\.|['"])([A-Z][A-Z\d_]{0,60}_(?:KEY|TOKEN|SECRET|PASSWORD))\b/g
const requestedHost =
  /(?:fetch\w{0,20}\(\s*|(?:url|base|endpoint|api|origin)\w{0,20}\s*(?:=|\?\?|\|\|)\s*|(?:baseurl|endpoint):\s*|(?=.https:\/\/api[.-]))['"`]https:\/\/((?:[a-z\d-]{1,63}\.){1,5}[a-z]{2,20})[/'"`]/gi

export function hintsIn(code: string, isWorker: boolean): Hint[] {
  const named = (kind: string, pattern: RegExp, isUsable: (name: string) => boolean = () => true): Hint[] =>
    [...new Set(Array.from(code.matchAll(pattern), (found) => found[1]!))]
      .filter(isUsable)
      .slice(0, maxNamed)
      .map((name) => ({ grant: `${kind}:${kind === 'host' ? name.toLowerCase() : name}` }))
  const sends = /\bfetch|['"](node:)?https['"]|\b(axios|undici)\b/.test(code)
  return [
    ...signsOf.filter(({ signs, needsNode }) => (isWorker || !needsNode) && signs.every((sign) => sign.test(code))),
    ...named('tool', calledTool),
    ...named('host', requestedHost, (host) => sends && !hostProblem(host) && !/\bexample\b/.test(host)),
    ...named('secret', keyName, (name) => !/^(MISSING|INVALID|NO|BAD)_/.test(name)),
  ]
}
