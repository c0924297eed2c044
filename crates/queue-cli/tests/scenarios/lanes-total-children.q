# A child works in the slot that its parent lends, so no depth of background work shuts people out.
config { queue: { maxTotal: 2 } }
task C lane=cron
task N lane=cron-nested parent=C
task M lane=nested parent=N
send A
send B session=s2
status
finish A
finish M
finish N
finish C
config { queue: { lanes: { main: 2 } } }
task b lane=main parent=B
send D session=s3
send E session=s4
status
