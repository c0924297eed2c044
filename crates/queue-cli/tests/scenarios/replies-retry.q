# Replies of one chat go out in order. Only the first attempt holds the next turn back, and no other chat waits.
outlet host
config { messages: { queue: { mode: "followup", debounceMs: 0 } } }
send A
send B
finish A
undelivered 1
say B
finish B
send X session=s2
finish X
delivered 4
wait 1s
undelivered 1
wait 2s
# An attempt that hangs has failed.
wait 2m
wait 4s
undelivered 1 hopeless
delivered 2
undelivered 3 retry=25h
wait 25h
status
resend 1
delivered 1
delete 3
