# After a restart, a worker's child is still ahead of the turn that waits in its session.
outlet bridges workers
restart
send A
take
send B mode=followup
send C parent=A
restart
attach A
status
take
