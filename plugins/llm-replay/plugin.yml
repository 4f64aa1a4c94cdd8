cell: isolate
permissions: [llm:provide]
