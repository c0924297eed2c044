# A turn starts only when a worker for its agent asks, and outlives its connection and a restart by 15 seconds.
outlet bridges workers
restart
send A
send B
send P session=s2 agent=billing
take agent=billing
wait 1s
take key=k connection=2
take key=k connection=3
finish P unbegun
disconnect connection=2
disconnect connection=3
wait 14s
restart
wait 14s
attach A
send C mode=followup
take
disconnect
wait 15s
