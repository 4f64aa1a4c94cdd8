cell: isolate
permissions: [agents:create]
