# An album does not interrupt itself, and counts as one toward the cap.
config { messages: { queue: { mode: "interrupt", cap: 1, drop: "new" }, inbound: { debounceMs: 300 } } }
send A
wait 1s
send B
send C
send D
finish A
wait 1s
# A burst that an interrupt supersedes only in part still counts.
send E mode=steer
send F mode=collect
send X owner=bob mode=followup
wait 1s
send G
