# A cancelled message does not pass its readiness on to one that comes while only a child waits.
config { queue: { lanes: { main: 1, subagent: 0 } } }
send X session=x
send A
task C lane=subagent session=s1 parent=X
cancel A
config {}
send B mode=collect
finish C
wait 1s
