# A child that must wait is told so, though the slot that its parent lends starts another.
config { queue: { lanes: { main: 2, cron: 0 } } }
send A
send X session=x
task k1 lane=main parent=X
task k2 lane=main parent=X
task a lane=cron parent=A
