# What outlives a run holds the session until it settles or falls silent, watchdog or not.
config { diagnostics: { enabled: false } }
send A
send B mode=followup
finish A lingering
status
wait 90s
progress A tool
wait 3m
finish B lingering
send C
settle B
settle B
wait 20m
