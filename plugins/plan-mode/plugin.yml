cell: isolate
permissions: [prompt:add, agents:drive, approvals:answer]
aliases: ['@deepseek-ai/dsh-plan-mode']
