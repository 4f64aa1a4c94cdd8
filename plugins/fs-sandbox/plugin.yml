cell: worker
place: sandbox
perSession: true
provides: [fs]
aliases: ['@deepseek-ai/dsh-fs-local', '@deepseek-ai/dsh-fs-sandbox']
