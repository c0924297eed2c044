# One group's backlog delays another's first message by one turn.
config { agents: { defaults: { maxConcurrent: 1 } } }
send A session=a group=big
send B session=b group=big
send C session=c group=big
send D session=d group=big
send X session=x group=small
finish A
finish B
finish X
