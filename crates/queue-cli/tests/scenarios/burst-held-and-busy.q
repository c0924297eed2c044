# A burst starts as one turn, whether it was held or has met a run.
config { messages: { queue: { mode: "followup", debounceMs: 0 }, inbound: { debounceMs: 1000 } } }
send H -- /queue hold
send A
send B
send R -- /queue resume
wait 1s
send C
send D
finish A
wait 1s
finish C
