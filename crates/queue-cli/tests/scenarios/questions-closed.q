# A question that has closed is not posted, retried or resent.
outlet bridges
send A owner=ann
ask A
stop owner=ann
finish A
fetch
send B session=s2
ask B timeout=10s
undelivered 2 hopeless
wait 10s
resend 2
ask B timeout=10s
fetch
undelivered 3 retry=1m
wait 2m
fetch
status
