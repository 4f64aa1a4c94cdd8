cell: isolate
permissions: [shell, jobs:control, prompt:add]
aliases: ['@deepseek-ai/dsh-tool-bash']
