# A parent lends its slot to children only, and its session to its own descendants.
config { agents: { defaults: { maxConcurrent: 1 } } }
send A
send B session=s2
send C mode=followup
task a lane=main session=s1 parent=A
task b lane=subagent session=s1 parent=a
task c lane=subagent session=s1 parent=A
status
finish b
finish a
finish c
finish A
