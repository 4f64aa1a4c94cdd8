// Cordon and its peers, each with its default settings, pointed at a model on loopback and at nothing else.
import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join } from 'node:path'
import { packageRoot } from '../../host/paths.ts'
import type { Call } from '../../tests/support/model-server.ts'

export interface Contender {
  name: string
  /** `home` is its HOME, and is kept from one run to the next, as a user's is. */
  command(modelUrl: string, home: string): { argv: string[]; env: Record<string, string> }
  bash(command: string): Call
  read(path: string): Call
}

export const peers = process.env.CORDON_BENCH_PEERS ?? join(homedir(), '.cache', 'cordon-bench-peers')

const task = 'Do the task.'
const key = 'sk-bench-0123456789abcdef'

export function cordon(backend: 'bwrap' | 'docker', flags: string[] = []): Contender {
  const { CORDON_TEST_DOCKER_HOST = '', CORDON_BASE_IMAGE = '' } = process.env
  return {
    name: backend === 'bwrap' ? 'Cordon' : 'Cordon, Docker',
    command: (modelUrl) => ({
      argv: [process.execPath, join(packageRoot, 'bin', 'cordon.js'), 'run', '--sandbox', backend, ...flags, task],
      env: {
        ...{ DEEPSEEK_API_KEY: key, DEEPSEEK_BASE_URL: modelUrl, CORDON_BASE_IMAGE },
        DOCKER_HOST: backend === 'docker' ? CORDON_TEST_DOCKER_HOST : 'unix:///dev/null/docker.sock',
      },
    }),
    bash: (command) => ({ name: 'bash', args: { command, description: 'Run it' } }),
    read: (path) => ({ name: 'read', args: { file_path: path } }),
  }
}

function write(file: string, text: string): void {
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(file, text)
}

/** Installs a peer from npm, once, and gives its node_modules. */
function install(folder: string, dependencies: Record<string, string>, overrides: Record<string, string> = {}): string {
  const modules = join(folder, 'node_modules')
  if (existsSync(join(modules, '.modules.yaml'))) return modules
  console.error(`Installing ${Object.keys(dependencies).join(', ')} into ${folder}`)
  write(join(folder, 'package.json'), JSON.stringify({ private: true, dependencies, pnpm: { overrides } }))
  const flags = ['--config.node-linker=hoisted', '--ignore-scripts', '--reporter=silent']
  execFileSync('npx', ['--yes', 'pnpm@10', 'install', ...flags], { cwd: folder, stdio: ['ignore', 2, 2] })
  return modules
}

export function dsh(peers: string): Contender {
  // No other mix of these versions both installs and boots.
  const pinned = {
    cordis: '4.0.1',
    'cordis-plugin-hmr': '1.0.16',
    'cordis-plugin-include': '1.0.6',
    'cordis-plugin-loader': '1.0.2',
    'cordis-plugin-timer': '1.1.3',
    'cordis-plugin-group': '1.0.1',
    schemastery: '3.18.1',
    cosmokit: '1.8.2',
  }
  const overrides = Object.fromEntries(
    Object.entries(pinned).map(([name, version]) => [`@deepseek-ai/${name}`, version]),
  )
  const modules = install(join(peers, 'dsh'), { '@deepseek-ai/dsh': '0.1.0-rc.8' }, overrides)
  return {
    ...cordon('bwrap'),
    name: 'DSH',
    command: (modelUrl, home) => ({
      argv: [process.execPath, join(modules, '.bin', 'dsh'), '--profile', 'headless', task],
      env: {
        ...{ DSH_HOME: join(home, '.dsh'), DSH_TELEMETRY_DISABLED: '1' },
        ...{ DEEPSEEK_API_KEY: key, DEEPSEEK_BASE_URL: modelUrl, DEEPSEEK_SEARCH_BASE_URL: modelUrl },
      },
    }),
  }
}

export function pi(peers: string): Contender {
  const modules = install(join(peers, 'pi'), { '@mariozechner/pi-coding-agent': '0.73.1' })
  return {
    name: 'pi',
    command(baseUrl, home) {
      const mock = {
        baseUrl,
        api: 'openai-completions',
        apiKey: key,
        models: [{ id: 'mock', contextWindow: 1_000_000 }],
      }
      write(join(home, '.pi', 'agent', 'models.json'), JSON.stringify({ providers: { mock } }))
      return {
        argv: [process.execPath, join(modules, '.bin', 'pi'), '--provider', 'mock', '--model', 'mock', '-p', task],
        env: { PI_OFFLINE: '1', PI_TELEMETRY: '0', PI_SKIP_VERSION_CHECK: '1' },
      }
    },
    bash: (command) => ({ name: 'bash', args: { command } }),
    read: (path) => ({ name: 'read', args: { path } }),
  }
}

export function codex(peers: string): Contender {
  const modules = install(join(peers, 'codex'), { '@openai/codex': '0.177.4' })
  const bash = (cmd: string): Call => ({ name: 'exec_command', args: { cmd } })
  return {
    name: 'Codex',
    command(modelUrl, home) {
      const settings = [
        'model = "mock"\nmodel_provider = "mock"\ncheck_for_update_on_startup = false',
        '[analytics]\nenabled = false\n[feedback]\nenabled = false\n[features]\nplugins = false\napps = false',
        `[model_providers.mock]\nname = "mock"\nbase_url = "${modelUrl}"\nwire_api = "responses"\nenv_key = "MOCK_KEY"`,
      ]
      write(join(home, '.codex', 'config.toml'), settings.join('\n'))
      const flags = ['--skip-git-repo-check', '-s', 'workspace-write']
      return {
        argv: [process.execPath, join(modules, '.bin', 'codex'), 'exec', ...flags, task],
        env: { MOCK_KEY: key },
      }
    },
    bash,
    read: (path) => bash(`cat ${path}`),
  }
}
