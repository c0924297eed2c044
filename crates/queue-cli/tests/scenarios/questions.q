# Only the approver's choice, after the question was delivered or by its id, is an answer.
outlet host
config { messages: { queue: { mode: "followup", debounceMs: 0 } } }
send A owner=ann
ask A choices=yes,no approver=bob
send early owner=bob -- yes
delivered 1
# The owner is told once what the run waits for.
send own owner=ann -- yes
delivered 2
send own2 owner=ann -- well?
send sent owner=bob -- /queue followup yes
send job owner=bob lane=cron -- yes
send B owner=bob -- YES
send again owner=bob answers=1 -- yes
delivered 3
# Another owner's message has it lapse in 5 minutes.
ask A
delivered 4
wait 5m
