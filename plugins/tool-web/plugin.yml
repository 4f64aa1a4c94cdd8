cell: isolate
aliases: ['@deepseek-ai/dsh-tool-web']
