# yaml-language-server: $schema=policy.schema.json
# For code that you do not trust: commands and edits need approval, what is not granted is refused, and no third party
# may steer the agent or combine reading with network.
version: 1
unlisted: deny
require: [files, network, processes, environment, git, limits]
rules:
  - for: [model, command]
    allow:
      permissions: [workspace:read, workspace:write, shell]
  - for: [model, generated]
    allow:
      tools: ['*']
  - ask:
      tools: [bash, write, edit, str_replace_editor, terminal_open, terminal_send, lsp, run_code, cordis_run]
  - for: [plugin, generated, mcp]
    deny:
      permissions:
        [
          shell,
          agents:drive,
          agents:create,
          agents:loop,
          code:run,
          app:operate,
          rewrite,
          prompt:complete,
          approvals:answer,
          sessions:other,
          jobs:control,
          services:reserved,
        ]
      readWithNetwork: true
