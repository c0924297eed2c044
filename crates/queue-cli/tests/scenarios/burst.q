# A burst on an idle session is one turn in any mode, and what comes later follows its mode.
config { messages: { queue: { mode: "interrupt" }, inbound: { debounceMs: 300, byChannel: { irc: 0 } } } }
send A
wait 200
send X owner=bob mode=followup
send B
send C mode=followup
wait 1s
send D
send I session=s2 channel=irc
send K session=s3 mode=collect
wait 1s
