# A session keeps its place in a lane unless its next turn needs another.
config { agents: { defaults: { maxConcurrent: 1 } } }
send R session=busy
send A session=s1
send B session=s2
send C session=s1 mode=collect
send D session=s3
task T lane=cron session=s3
cancel A
cancel D session=s3
wait 2s
finish R
wait 1
finish C
