cell: isolate
permissions: [shell]
aliases: ['@deepseek-ai/dsh-tool-terminal']
