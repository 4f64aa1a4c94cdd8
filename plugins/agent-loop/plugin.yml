cell: isolate
perSession: true
permissions: [agents:loop, conversation:read]
aliases: ['@deepseek-ai/dsh-agent-loop']
