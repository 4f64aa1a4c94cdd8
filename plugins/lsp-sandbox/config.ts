import Schema from '@deepseek-ai/schemastery'

export interface ServerConfig {
  command: string
  args: string[]
  env?: Record<string, string>
  extensionToLanguage: Record<string, string>
  initializationOptions?: unknown
  configuration?: unknown
  /** The command that installs it in the sandbox. */
  install?: string
}

const Server = Schema.object({
  command: Schema.string().required(),
  args: Schema.array(String).default([]),
  env: Schema.dict(String).default({}),
  extensionToLanguage: Schema.dict(String).required().description('Such as { .go: go }.'),
  initializationOptions: Schema.any(),
  configuration: Schema.any().description("The server's settings, by section."),
})

export const Config = Schema.object({
  servers: Schema.dict(Server).default({}).description('More language servers, which come before the two built in.'),
})

export const defaultServers: ServerConfig[] = [
  {
    command: 'typescript-language-server',
    args: ['--stdio'],
    extensionToLanguage: {
      ...{ '.ts': 'typescript', '.mts': 'typescript', '.cts': 'typescript', '.tsx': 'typescriptreact' },
      ...{ '.js': 'javascript', '.mjs': 'javascript', '.cjs': 'javascript', '.jsx': 'javascriptreact' },
    },
    // The syntax server would answer from one file alone while the project loads.
    initializationOptions: { tsserver: { useSyntaxServer: 'never' }, disableAutomaticTypingAcquisition: true },
    install: 'npm install --global --prefix ~/.local typescript-language-server typescript@6',
  },
  {
    command: 'pyright-langserver',
    args: ['--stdio'],
    extensionToLanguage: { '.py': 'python', '.pyi': 'python' },
    install: 'npm install --global --prefix ~/.local pyright',
  },
]
