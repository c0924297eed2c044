# It hands back what waits, lets children start, and aborts at the earliest deadline.
agent push
send A
send B
wait 1s
send C mode=followup
task J lane=cron
task K lane=cron
shutdown 10s
task c lane=nested parent=J
shutdown 20s
shutdown 5s
finish A
wait 1m
