# A host can opt in to retries, a shutdown defers, and ids outlast the memory for them.
config { queue: { retryInterrupted: 1, maxRememberedIds: 1 } }
restart
send A
send X session=s2
finish X
send Y session=s2
finish Y
send X session=s2
wait 1s
restart
send B mode=followup
shutdown 0
finish A
wait 25h
restart
send X session=s2
send A
reset
status
