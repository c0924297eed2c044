# A request whose first turn is taken back by a failed commit still gets that turn.
outlet none workers
restart
send A
disk slow
send B session=s2
take limit=2
commit failed
commit done
commit done
