# Groups take turns in a lane, under their caps.
config { agents: { defaults: { maxConcurrent: 2 } }, queue: { maxPerGroup: 1, groups: { big: 2 } } }
send a1 session=a1 group=big
send a2 session=a2 group=big
send a3 session=a3 group=big
send a4 session=a4 group=big
send b1 session=b1 group=small
send b2 session=b2 group=small
finish a1
finish a2
status
config { agents: { defaults: { maxConcurrent: 9 } }, queue: { maxPerGroup: 1 } }
finish b1
