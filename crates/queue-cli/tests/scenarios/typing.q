# Only typing by someone who may cancel the message extends its window, and only while it is open.
config { messages: { queue: { mode: "collect" } } }
send A owner=ann
wait 400
typing owner=bob
wait 1s
send B owner=ann
wait 600
typing owner=ann
finish A
send C owner=ann
wait 400
typing owner=ann
finish B
wait 1s
