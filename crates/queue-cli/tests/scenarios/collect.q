# The window applies to an idle session, routes stay apart, and a trickle meets the ceiling.
config { messages: { queue: { mode: "collect", debounceMs: 100 } } }
send A
wait 60
send B
send C channel=slack
send D
wait 1s
finish A
finish C
finish D
send T1 session=s2
config { messages: { queue: { mode: "collect", debounceMs: 10 } } }
wait 9
typing session=s2
wait 9
typing session=s2
wait 9
typing session=s2
wait 9
typing session=s2
wait 9
typing session=s2
wait 9
typing session=s2
wait 9
typing session=s2
wait 9
typing session=s2
wait 9
typing session=s2
wait 9
typing session=s2
wait 9
send T2 session=s2
wait 1s
