# One owner's choices never touch another's messages.
config { messages: { queue: { mode: "followup", debounceMs: 100 } } }
send R
send q1 owner=ann -- /queue cap:1 drop:old debounce:5s
send q2 owner=root admin -- /queue collect
send b1 owner=bob -- /queue cap:1 drop:new first
send a1 owner=ann
send a2 owner=ann
send c1 owner=cy
send q3 owner=ann -- /queue
send q4 owner=cy -- /queue
cancel b1 owner=bob
finish R
wait 1s
finish a2
finish c1
send a3 owner=ann
wait 10s
send q5 owner=ann -- /queue reset
