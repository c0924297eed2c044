# A message that has come back from a run joins the summary that is behind it.
config { messages: { queue: { cap: 2 } } }
agent push
send A
send B
send C
wait 1s
send X chat=2
send D
send E
send F
config { messages: { queue: { cap: 4 } } }
finish A
send G
status
