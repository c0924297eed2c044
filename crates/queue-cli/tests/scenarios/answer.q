# A run that listens gets its owner's next message in any mode, and nobody else's.
config { messages: { queue: { mode: "followup" } } }
send A owner=ann
listen A
send B owner=bob
send C owner=ann mode=interrupt
send D owner=ann
taken A C
listen A
listen A off
send E owner=ann
finish A
