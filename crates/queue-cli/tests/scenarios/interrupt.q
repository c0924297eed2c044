# It supersedes its owner's steers, starts once the run is gone, and can read what it replaced.
config { messages: { queue: { cap: 3 } } }
send A
send B
send C mode=followup
send D mode=interrupt
send E mode=interrupt
wait 15s
send F mode=interrupt
finish E
stop
send G mode=interrupt
finish F
