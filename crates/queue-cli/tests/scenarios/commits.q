# A message is refused for certain only once it is certainly not stored, and a cancel is acknowledged once it is.
restart
disk slow
send A
commit failed
commit done
send B
commit unknown
send B
commit done
send C
send D mode=followup
commit done
commit done
cancel D
commit done
