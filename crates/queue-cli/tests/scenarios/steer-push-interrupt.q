# What was never confirmed returns behind an interrupt, even over the cap.
config { messages: { queue: { debounceMs: 0 } } }
agent push
send A owner=ann
send B owner=ann
send C owner=bob
send I owner=root admin mode=interrupt
send J owner=ann
finish A
status
