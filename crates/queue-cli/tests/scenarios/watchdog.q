# Each class logs when it begins and when the age has doubled, and only silence is aborted.
config { agents: { defaults: { maxConcurrent: 9 } } }
send idle session=s1
send model session=s2
progress model model
send tool session=s3
progress tool tool
send person session=s4
progress person person
send parent session=s5
task child lane=subagent parent=parent
send busy session=s6
wait 100s
progress busy
wait 100s
seam busy
wait 800s
