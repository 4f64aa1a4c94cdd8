cell: worker
place: sandbox
perSession: true
onDemand: true
provides: [lsp]
aliases: ['@deepseek-ai/dsh-lsp-stdio']
