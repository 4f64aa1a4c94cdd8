cell: isolate
permissions: [workspace:read, workspace:write]
aliases: ['@deepseek-ai/dsh-tool-str-replace-editor']
