# Nothing from before reaches the new conversation, not even an interrupt's context.
send q -- /queue collect
send h owner=ann -- /queue hold
send A
wait 1s
send B owner=ann
send I mode=interrupt
reset
send C mode=interrupt
seam A
finish A lingering
settle A
send A
reset session=idle
