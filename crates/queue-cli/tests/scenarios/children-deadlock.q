# A cycle through three sessions is refused, and a plain wait is not.
send A session=s1
send B session=s2
send C session=s3
task a lane=subagent session=s2 parent=A
task x lane=subagent parent=B
task b lane=subagent session=s3 parent=x
task c lane=subagent session=s1 parent=C
send D session=s4
task d lane=subagent session=s1 parent=D
status
finish C
