# An answer that its run never received waits behind what arrived before it.
config { messages: { queue: { mode: "followup", debounceMs: 0 } }, queue: { lanes: { main: 1 } } }
send A
send first
listen A
send busy session=s2
send second
finish A
finish busy
