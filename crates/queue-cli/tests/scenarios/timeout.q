# It counts from each run's start, and follows a reload.
config { agents: { defaults: { timeoutSeconds: 10 } } }
send A
wait 4s
send B session=s2
wait 4s
send C session=s3
finish A
wait 7s
config { agents: { defaults: { timeoutSeconds: 8 } } }
wait 2s
