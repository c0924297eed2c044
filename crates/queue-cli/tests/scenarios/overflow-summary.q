# Summaries keep their place, are capped, and count exactly what they lose.
config { messages: { queue: { mode: "followup", cap: 2, debounceMs: 0 } } }
send R
send A
send B mode=collect
send C
send D
send E
send F
send G
status
cancel D
finish R
finish E
