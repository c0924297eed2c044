# What waited comes back in order, and what an agent may have seen is left to the host.
config { messages: { queue: { cap: 2 } } }
restart
send q owner=ann session=s2 -- /queue collect
send h owner=bob session=s2 -- /queue hold
send A
send B
seam A
send C mode=followup
send D mode=followup
send E mode=followup
send f -- /queue front 3
send L session=s3
finish L lingering
send M session=s4
finish M
wait 1s
restart
send A
send M session=s4
send H owner=bob session=s2
send r owner=ann session=s2 -- /queue
discard B
retry A
status
