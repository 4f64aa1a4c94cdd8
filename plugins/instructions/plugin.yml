cell: isolate
permissions: [prompt:add, workspace:read, conversation:read]
aliases: ['@deepseek-ai/dsh-agent-instructions']
