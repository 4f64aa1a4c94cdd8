cell: isolate
permissions: [workspace:read]
aliases: ['@deepseek-ai/dsh-tool-fs-search']
