cell: isolate
permissions: [shell]
