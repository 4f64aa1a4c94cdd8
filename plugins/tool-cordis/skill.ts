// A test runs each example of this text.
import type { SkillRegistration } from '../../sdk/index.ts'

export const globals = `- \`harness.defineTool(definition)\` makes a tool, and \`ctx.tools.register(tool)\` adds it.
- \`ctx.get(name)\` gives a service or undefined. \`ctx.on(event, listener)\`, \`ctx.provide(name, service)\` and \`ctx.effect(() => cleanUp)\` last until the plugin stops.
- \`console.log\` goes to the diagnostics in cordis_inspect_self.
- JavaScript's globals, timers, URL, TextEncoder, AbortController, structuredClone, Buffer and crypto.randomUUID. \`fetch\` needs the user's approval of the host.
- There is no import, require or Node API. Use the services \`fs\` and \`shell\`, which work in this session's sandbox.`

const example = (code: string): string => `\`\`\`js\n${code}\n\`\`\``

const content = `# Writing a plugin

\`code.host\` is the body of an async function that returns \`{ inject, apply(ctx) }\`. \`inject\` names each service that it uses as \`ctx.NAME\`. It runs in an isolate of its own, for this session alone. No browser code is run.

1. Read the API of each service and event that you will use, with cordis_inspect_query. Do not guess.
2. cordis_define, then cordis_run. What it adds is there from your next step.
3. Try it. To fix it, define a new version with \`plugin: { kind: "existing", pluginId }\` and run that.
4. cordis_stop undoes everything that it registered.

## What the code has

${globals}

## A tool

A parameter is optional unless it says \`required: true\`. A schema of type \`object\` needs \`additionalProperties\`. \`execute\` returns a value that fits \`output.schema\`, and \`render\` makes the text that you will see. Choose a name that no tool has.

${example(`return {
  inject: ['tools'],
  apply(ctx) {
    ctx.tools.register(harness.defineTool({
      name: 'slugify',
      description: 'Turns a title into a URL slug.',
      parameters: { title: { type: 'string', required: true } },
      output: { schema: { type: 'string' }, render: (args, slug) => [{ type: 'text', text: slug }] },
      execute: ({ title }) => title.toLowerCase().match(/[a-z0-9]+/g)?.join('-') ?? '',
    }))
  },
}`)}

## Files and commands

Pass \`exec.signal\` on, so that a cancelled call stops its work.

${example(`return {
  inject: ['tools', 'fs', 'shell'],
  apply(ctx) {
    ctx.tools.register(harness.defineTool({
      name: 'headline',
      description: "Gives a file's first line and its number of lines.",
      parameters: { path: { type: 'string', required: true } },
      output: { schema: { type: 'string' }, render: (args, text) => [{ type: 'text', text }] },
      async execute({ path }, { signal }) {
        const text = await ctx.fs.readText(path, signal)
        const { stdout } = await ctx.shell.run({ command: 'wc -l', stdin: text, signal })
        return text.split('\\n')[0] + ' (' + stdout.text.trim() + ' lines)'
      },
    }))
  },
}`)}

## A prompt section and a listener

A listener with a \`next\` argument returns \`next()\` to let the work go on. It can refuse a call, but cannot change one.

${example(`return {
  inject: ['systemPrompt'],
  apply(ctx) {
    ctx.systemPrompt.section({ name: 'no-push', order: 150, text: 'The user pushes; you never do.' })
    ctx.on('tools/pre-execute', (exec, next) =>
      exec.name === 'bash' && /git +push/.test(exec.arguments.command)
        ? { kind: 'deny', reason: 'The user does the pushing.' }
        : next())
  },
}`)}

## A service for your other plugins

They name it in \`inject\` and await its methods. Arguments and results are JSON.

${example(`return {
  apply(ctx) {
    let last = 0
    ctx.provide('tickets', { next: () => ++last })
  },
}`)}

## Permissions

Tools of its own need none. For anything more, cordis_run shows the user the code and asks, so inject only what you use. If a call is refused although nobody was asked, name the permission from the error in \`permissions\` of a new version. A plugin never gets a secret, another session, or more than this session has.

## When it goes wrong

- "waiting for NAME": nothing provides a service in \`inject\`.
- A plugin that loops without awaiting, or fills its memory, is stopped and started afresh, and loses its variables. So does one in a resumed session.
- cordis_inspect_self with its pluginId shows its logs and errors.`

export const skill: SkillRegistration = {
  name: 'cordis-plugin-development',
  description: 'How to write a plugin for this session with cordis_define and cordis_run, with working examples.',
  source: 'bundled',
  content,
}
