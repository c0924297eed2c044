# Background work lets eight turns of its lane go first.
config { agents: { defaults: { maxConcurrent: 1 } } }
send R
task T lane=main background
task 1 lane=main
task 2 lane=main
task 3 lane=main
task 4 lane=main
task 5 lane=main
task 6 lane=main
task 7 lane=main
task 8 lane=main
task 9 lane=main
finish R
finish 1
finish 2
finish 3
finish 4
finish 5
finish 6
finish 7
finish 8
