# The lane pauses, one run probes, and the third attempt is the last.
send A session=s1
send B session=s2
finish A retry=10s scope=lane
finish B retry=5s scope=lane
send C session=s3
wait 10s
status
finish A retry=1s scope=lane
wait 1s
seam B
finish A retry=1s
status
