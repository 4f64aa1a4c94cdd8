cell: isolate
perSession: true
provides: [shell]
permissions: [shell]
aliases: ['@deepseek-ai/dsh-bash-local', '@deepseek-ai/dsh-bash-sandbox']
