# A message of another group does not join a burst.
config { messages: { queue: { mode: "followup", debounceMs: 0 }, inbound: { debounceMs: 1000 } } }
send A group=one
send B group=two
wait 2s
finish A
