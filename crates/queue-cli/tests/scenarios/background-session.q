# A background heartbeat lets eight turns of its session go first, or is skipped.
config { messages: { queue: { mode: "followup", debounceMs: 0 } } }
send R
task S lane=main session=s1 skip
task I lane=main session=s2 skip
task H lane=main session=s1 background
send 1
send 2
send 3
send 4
send 5
send 6
send 7
send 8
send 9
finish R
finish 1
finish 2
finish 3
finish 4
finish 5
finish 6
finish 7
finish 8
