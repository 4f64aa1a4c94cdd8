cell: isolate
permissions: [conversation:read, prompt:add]
aliases: ['@deepseek-ai/dsh-repeat-tool-reminder']
