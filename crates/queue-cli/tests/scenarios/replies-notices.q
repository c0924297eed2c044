# Notices of one sender merge, and one goes out a minute. What somebody asked for gets none.
outlet host
config { messages: { queue: { mode: "followup", cap: 1, drop: "old" } }, diagnostics: { enabled: false } }
send A
send B
send C
delivered 1
send D
send E expire=10s
wait 59s
send F
cancel F
wait 1s
