cell: worker
place: sandbox
perSession: true
provides: [subprocess]
aliases: ['@deepseek-ai/dsh-subprocess-local']
