# A parent is tried again after its waiting child has expired.
config { queue: { retryInterrupted: 1, lanes: { subagent: 0 } } }
restart
send A
send B parent=A lane=subagent expire=5s
disk slow
wait 6s
restart
status
