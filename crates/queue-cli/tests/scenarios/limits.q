# Each limit refuses with its key, and gives the room back.
config { queue: { maxTextBytes: 14, maxNameBytes: 5, maxWaiting: 2, maxWaitingBytes: 50, maxOverrides: 1, maxRememberedIds: 2 } }
send A -- 12345678901234
send B -- 123456789012345
send C owner=sixsix
task T lane=sixsix
send D -- 12345678901234
send E -- 1234567
send F -- 123456
send G
task U lane=cron
config { queue: { maxOverrides: 1 } }
send q -- /queue cap:5
send r session=s2 -- /queue cap:5
send s -- /queue cap:6
send h -- /queue hold
send i session=s2 -- /queue hold
cancel D
send A
