# yaml-language-server: $schema=policy.schema.json
# Work inside the sandbox never prompts. A host, path or secret outside it is asked for.
version: 1
unlisted: ask
require: [files, network, processes, environment, git]
rules:
  - for: [model, command]
    allow:
      permissions: [workspace:read, workspace:write, shell]
  - for: [model, generated]
    allow:
      tools: ['*']
