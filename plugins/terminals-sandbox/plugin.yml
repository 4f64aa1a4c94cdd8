cell: worker
place: sandbox
perSession: true
onDemand: true
provides: [terminals]
aliases: ['@deepseek-ai/dsh-terminal']
