# An interrupt passes nothing that its sender may not cancel.
send A owner=ann
send B owner=bob mode=interrupt
send C owner=cy mode=followup
send D owner=ann mode=followup
send E owner=ann mode=interrupt
status
finish A
wait 1s
send F owner=bob mode=interrupt
