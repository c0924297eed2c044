# One owner may fill a tenth of each limit, and an admin can clear what they have left.
config { agents: { defaults: { maxConcurrent: 0 } }, queue: { maxWaiting: 20, maxOverrides: 10 } }
send a1 owner=ann
send a2 owner=ann
send a3 owner=ann
send b1 owner=bob
send h1 owner=ann session=s2 -- /queue hold
send h2 owner=ann session=s3 -- /queue hold
clear ann
send a3 owner=ann
status
