# Each route, owner and mode has a summary of its own, whose lines stay together.
config { messages: { queue: { mode: "followup", cap: 4, debounceMs: 0 } } }
send R
send A
send B thread=t
send C
send D thread=t
send E
send F
send G
send H
status
finish R
finish A
