cell: isolate
aliases: ['@deepseek-ai/dsh-tool-ask-user']
