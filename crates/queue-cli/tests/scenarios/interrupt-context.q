# What an interrupt or a timeout cut short can be read afterwards, and what was stopped cannot.
config { messages: { queue: { mode: "interrupt" } }, agents: { defaults: { timeoutSeconds: 10 } } }
send A
send B
cancel B
send C
finish A
wait 11s
send D
finish C
stop
send E
finish D
