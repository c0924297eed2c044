# A late look forgives silence, one that is only 30 s late does not, and the timeout holds.
config { agents: { defaults: { timeoutSeconds: 4000 } } }
send A
send L session=s2
finish L lingering
sleep 1h
wait 350s
progress A model
wait 1m
send B
wait 310s
sleep 1m
