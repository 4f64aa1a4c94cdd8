cell: worker
permissions: [app:operate]
