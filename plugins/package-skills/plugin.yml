cell: worker
