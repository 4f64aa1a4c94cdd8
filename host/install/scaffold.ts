// `cordon plugin new`: a typed plugin with one tool and a test that mounts it in a real cell.
import { mkdirSync, writeFileSync } from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'
import { UserError } from '../errors.ts'
import { fileError } from '../files/private-file.ts'
import { packageRoot } from '../paths.ts'
import { entriesOf } from '../sandbox/files.ts'
import { oneLine } from '../terminal-text.ts'
import { manifestOf } from './entry.ts'

export function scaffoldPlugin(path: string): { name: string; folder: string } {
  const folder = resolve(path)
  const name = basename(folder)
  if (!/^[a-z][a-z0-9-]{0,49}$/.test(name)) {
    throw new UserError(oneLine(`"${name}" cannot name a plugin. Use lowercase letters, digits and hyphens.`))
  }
  if (entriesOf(folder).length > 0) throw new UserError(oneLine(`${folder} is not empty. Choose another folder.`))
  for (const [file, content] of Object.entries(filesOf(name))) {
    try {
      mkdirSync(dirname(join(folder, file)), { recursive: true })
      writeFileSync(join(folder, file), content)
    } catch (cause) {
      throw fileError(join(folder, file), 'written', cause)
    }
  }
  return { name, folder }
}

function filesOf(name: string): Record<string, string> {
  const json = (value: object): string => `${JSON.stringify(value, null, 2)}\n`
  const { vitest, typescript, '@types/node': nodeTypes } = Object(manifestOf(packageRoot)?.devDependencies)
  const tool = `${name.replaceAll('-', '_')}_greet`
  return {
    'package.json': json({
      ...{ name, version: '0.1.0', type: 'module', exports: './src/index.ts', files: ['src', 'cordis.patch.yml'] },
      dsh: { bundle: { patch: './cordis.patch.yml' } },
      cordon: { permissions: [], hosts: [], secrets: [] },
      scripts: { test: 'vitest run', check: 'tsc' },
      // The Cordon that made the plugin is the one that tests it.
      devDependencies: { '@types/node': nodeTypes, 'cordon-harness': `file:${packageRoot}`, typescript, vitest },
    }),
    'tsconfig.json': json({
      compilerOptions: {
        ...{ target: 'es2024', module: 'nodenext', types: ['node'], strict: true },
        ...{ noEmit: true, allowImportingTsExtensions: true, skipLibCheck: true },
      },
    }),
    '.gitignore': 'node_modules\n',
    'cordis.patch.yml': `- insert:\n    - { id: ${name}, name: ./src/index.ts }\n`,
    'src/index.ts': `import { defineTool, type Context } from 'cordon-harness/sdk'

export const inject = ['tools']

export function apply(ctx: Context): void {
  ctx.tools.register(
    defineTool({
      name: '${tool}',
      description: 'Greets someone by name.',
      parameters: { name: { type: 'string', required: true } },
      output: { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] },
      execute: async ({ name }) => \`Hello, \${name}!\`,
    }),
  )
}
`,
    'src/index.test.ts': `import { mountPlugin } from 'cordon-harness/sdk/testing'
import { expect, test } from 'vitest'

test('greets by name', { timeout: 120_000 }, async () => {
  await using plugin = await mountPlugin(new URL('..', import.meta.url))
  expect(await plugin.call('${tool}', { name: 'Ada' })).toMatchObject({ isError: false, text: 'Hello, Ada!' })
})
`,
  }
}
