cell: isolate
permissions: [llm:provide]
configKeys: [replies]
