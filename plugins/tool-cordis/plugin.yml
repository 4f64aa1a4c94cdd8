cell: isolate
permissions: [code:run, prompt:add]
aliases: ['@deepseek-ai/dsh-tool-cordis']
