# A reply is with one bridge at a time, until its lease ends. Time with no bridge asking is no attempt.
outlet bridges
config { messages: { queue: { mode: "followup", debounceMs: 0 } }, queue: { replyTtlMs: 3600000 } }
send A
send B
send S session=s2 channel=slack
finish A
finish B
finish S
wait 10m
fetch channel=Slack limit=9
fetch limit=9 connection=2
fetch limit=9 connection=3
disconnect connection=2
wait 15s
delivered 1
seen 2
wait 1h
status
