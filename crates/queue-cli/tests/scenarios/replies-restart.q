# A reply is stored with its outcome, and the sender of an interrupted message is told.
outlet host
restart
send A
finish A
send B session=s2
restart
delivered 1
disk slow
send C session=s3
commit done
finish C
# The end is on disk, and the process dies before it hears of that.
commit written
restart
disk free
