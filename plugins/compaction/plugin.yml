cell: isolate
permissions: [conversation:read, llm:stream, rewrite]
aliases: ['@deepseek-ai/dsh-compaction-basic']
