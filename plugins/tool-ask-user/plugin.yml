cell: isolate
permissions: [user:ask]
aliases: ['@deepseek-ai/dsh-tool-ask-user']
