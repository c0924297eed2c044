# The owner with the most waiting gives way, under each policy.
config { messages: { queue: { mode: "followup", cap: 3, drop: "old" } } }
send R
send a1 owner=ann
send b1 owner=bob
send b2 owner=bob
send a2 owner=ann
send b3 owner=bob
config { messages: { queue: { mode: "followup", cap: 3, drop: "new" } } }
send b4 owner=bob
send c1 owner=cy
send b3 owner=bob
config { messages: { queue: { mode: "followup", cap: 1, drop: "old" } } }
send c2 owner=cy
