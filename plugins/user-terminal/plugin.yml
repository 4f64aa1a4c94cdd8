cell: worker
place: sandbox
perSession: true
onDemand: true
provides: [userTerminal]
