cell: isolate
permissions: [prompt:add, user:ask, agents:drive, approvals:answer]
aliases: ['@deepseek-ai/dsh-plan-mode']
