cell: isolate
permissions: [conversation:read, rewrite]
aliases: ['@deepseek-ai/dsh-llm-retry']
configKeys: [mode, maxRetries, retryableCodes, initialDelayMs, maxDelayMs, jitterRatio]
