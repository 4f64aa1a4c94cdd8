name: Standard
description: A coding agent with a shell, files, search, the web, skills and subagents.
order: 1
