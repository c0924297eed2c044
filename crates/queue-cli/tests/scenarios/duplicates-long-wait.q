# An id's 24 hours count from its outcome, however long it waited.
restart
config { queue: { lanes: { main: 0 } } }
send A
wait 25h
config { queue: { lanes: { main: 1 } } }
finish A
restart
wait 23h
send A
