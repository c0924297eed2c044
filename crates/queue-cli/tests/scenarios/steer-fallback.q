# Steers that no seam took start together, after the quiet window.
send A
send B
wait 200
send C
finish A
status
wait 1s
seam B last
send D
seam B
finish B
agent none
wait 1s
send E
seam D
