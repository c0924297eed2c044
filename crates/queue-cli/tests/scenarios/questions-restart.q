# An answer is no consent to a retry, and a question that a restart cut off is closed.
outlet host
restart
send A
ask A
delivered 1
send Y -- yes
ask A
restart undecided
send late answers=2 -- yes
retry A
wait 1s
