# A total of 1 keeps nothing back.
config { queue: { maxTotal: 1 } }
task T lane=cron
send A
task U lane=other
finish T
finish A
