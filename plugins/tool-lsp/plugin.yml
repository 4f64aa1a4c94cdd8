cell: isolate
# rewrite lets it add diagnostics to the result of an edit.
permissions: [shell, rewrite]
aliases: ['@deepseek-ai/dsh-tool-lsp']
