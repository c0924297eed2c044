# A message passes background work that waits for another lane.
config { queue: { lanes: { cron: 0 } } }
task T lane=cron session=s1 background
send A mode=followup
