# An answer that was handed back stays in the store if the last commit fails, and its outcome says so.
outlet bridges workers
restart
take
send A
ask A
send B answers=1 -- no
disk slow
unread A B
disk full
close
