cell: isolate
permissions: [prompt:add, workspace:read, conversation:read, agents:drive]
aliases: ['@deepseek-ai/dsh-tool-skill']
