cell: isolate
permissions: [prompt:add, prompt:complete, conversation:read, rewrite]
aliases: ['@deepseek-ai/dsh-persona']
