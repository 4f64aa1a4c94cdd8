cell: isolate
permissions: [prompt:add]
