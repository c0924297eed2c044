# The count of dropped lines waits for the next message of its route.
config { messages: { queue: { cap: 1, mode: "collect" } } }
send A
send B
send C
send X chat=2
send Y chat=2
send D
send E
wait 1s
