# It ends the windows, runs everything but what is held, and still takes a stop.
config { messages: { queue: { mode: "collect" } } }
send A
send h owner=ann -- /queue hold
send H owner=ann
drain
send B
send C session=s2 -- /stop
task T lane=cron
task c lane=subagent parent=A
send s -- /stop
