cell: isolate
permissions: [code:run, prompt:add]
