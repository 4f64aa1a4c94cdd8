# yaml-language-server: $schema=policy.schema.json
# Nothing changes the workspace or any other path of yours. Commands still run, with a private home and /tmp.
version: 1
unlisted: ask
require: [files, network, processes, environment]
rules:
  - for: [model, command]
    allow:
      permissions: [workspace:read, shell]
  - for: [model, generated]
    allow:
      tools: ['*']
  - deny:
      permissions: [workspace:write]
      paths: [{ path: /, write: true }]
      tools: [write, edit]
