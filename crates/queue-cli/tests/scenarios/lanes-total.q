# One slot of the total is kept for main, and the longest wait goes first.
config { queue: { maxTotal: 3, lanes: { cron: 2 } } }
task c1 lane=cron
task s1 lane=subagent
task s2 lane=subagent
task c2 lane=cron
send A
send B session=s2
status
finish c1
finish A
config { queue: { maxTotal: 0 } }
task c3 lane=cron
config { queue: { maxTotal: 5, lanes: { cron: 2 } } }
cancel c3
