# A message expires at its own deadline or the configured one, but not once a run has it.
config { queue: { expireAfterMs: 5000 } }
send A expire=1s
send B mode=followup
send C mode=followup expire=2s
wait 1s
send D mode=followup expire=1m
send E mode=followup
wait 10s
finish A
