# A reset clears every override of its session, and no other's.
send Q1 -- /queue collect
send Q2 owner=ann -- /queue cap:3
send Q3 session=s2 owner=ann -- /queue followup
reset
send S1 owner=ann -- /queue
send S2 session=s2 owner=ann -- /queue
