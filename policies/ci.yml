# yaml-language-server: $schema=policy.schema.json
# For unattended runs: what is not granted is refused. It accepts a sandbox in a stock container, which cannot protect
# Git's hooks or set resource limits.
version: 1
unlisted: deny
require: [files, network, processes, environment]
rules:
  - for: [model, command]
    allow:
      permissions: [workspace:read, workspace:write, shell]
  - for: [model, generated]
    allow:
      tools: ['*']
