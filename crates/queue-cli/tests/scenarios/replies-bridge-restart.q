# A bridge's attempt outlives a restart, so no other bridge gets that reply or the next.
outlet bridges
restart
config { messages: { queue: { mode: "followup", debounceMs: 0 } } }
send A
send B
finish A
fetch
finish B
restart
fetch connection=2
wait 14s
delivered 1
