cell: isolate
permissions: [terminal, agents:create, agents:drive, sessions:other, conversation:read]
