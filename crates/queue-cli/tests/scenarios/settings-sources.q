# Each setting says where it came from, and a change applies to what waits.
config { messages: { queue: { mode: "collect", debounceMs: 900, byChannel: { Slack: "followup" }, debounceMsByChannel: { irc: 50 } } } }
plugin IRC 70
send q1 channel=IRC -- /queue
plugin slack 300
send q2 channel=slack -- /queue
send A
wait 100
plugin cli 200
wait 1s
send q3 -- /queue cap:0
send B -- /queue cap:0 hello
send q4 -- /queue steer
seam A
