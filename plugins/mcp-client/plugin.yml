cell: worker
place: mcp
aliases: ['@deepseek-ai/dsh-mcp-client']
