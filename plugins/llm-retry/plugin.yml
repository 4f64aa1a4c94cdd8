cell: isolate
permissions: [conversation:read, rewrite]
aliases: ['@deepseek-ai/dsh-llm-retry']
