# A steer that comes back stays ahead of a later message, though both are interrupts by now.
agent push
send A owner=ann
send B owner=ann
wait 500
send C owner=ann
send Q owner=ann -- /queue interrupt
finish A
send R owner=ann admin -- /queue reset
