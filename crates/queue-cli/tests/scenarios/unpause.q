# Pauses can be ended early, and their old deadlines then do nothing.
send A
send B session=s2
finish A retry=1h scope=lane
finish B retry=1h
unpause
finish #3 retry=2h scope=lane
wait 90m
status
