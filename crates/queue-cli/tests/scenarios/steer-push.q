# Pushed steers are kept until confirmed, and pushing pauses at the cap.
config { messages: { queue: { cap: 2 } } }
agent push
send A
send B
wait 300
send C
seam A
wait 1s
send D
wait 1s
status
taken A B
cancel C
send E
seam A last
finish A
wait 1s
