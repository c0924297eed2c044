# What is stopped, cancelled or reset during a shutdown does not come back at the next start.
config { messages: { queue: { mode: "followup" } }, queue: { retryInterrupted: 1 } }
restart
send A
send B
send C session=s2
send D session=s2
send E session=s2
send F session=s3
send G session=s3
shutdown 1s
cancel D session=s2
wait 1s
stop
finish A
finish C
finish F
reset session=s3
restart
status
