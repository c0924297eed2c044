# An abort reaches all descendants, and a grandparent waits for orphans.
task J lane=cron
task a lane=nested parent=J
task b lane=subagent parent=a
task c lane=nested parent=b
task d lane=cron-nested parent=a
task e lane=cron-nested parent=a
finish a
task f lane=subagent parent=a
task g lane=subagent parent=b
finish b
finish d
wait 15s
task h lane=subagent parent=J
cancel J
