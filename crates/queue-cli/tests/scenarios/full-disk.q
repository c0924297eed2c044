# A full disk refuses new messages, starts nothing and loses nothing.
restart
send A
send B mode=followup
send S session=s2
disk full
send C
finish A
wait 10m
status
disk free
send C
