# A plugin's window counts when no channel is configured, and a configured lane is listed while it is unused.
config { queue: { lanes: { indexing: 2 } } }
plugin slack 2s
send Q channel=slack -- /queue
send A session=a
config { queue: { lanes: { indexing: 2, main: 1 } } }
send B session=b
send C session=c
cancel B session=b
status
