cell: isolate
permissions: [terminal, conversation:read]
