# A run that may have done something is not tried again, and the scope still pauses.
send A session=s1
progress A tool
finish A retry=5s
send B session=s1
send C session=s2 group=g
send D session=s2
seam C
progress C tool
finish C retry=3s scope=group
send E session=s3 group=g
send F session=s4 group=g
send G session=s5
task T lane=cron
finish T retry=2s scope=lane
task U lane=cron
wait 5s
cancel E session=s3
finish E
progress F model
