# Each answer of a cancel by id, and a stop that leaves other owners alone.
config { messages: { queue: { debounceMs: 0 } } }
send A owner=ann
send B owner=ann
seam A
send C owner=bob
send D
send E owner=ann mode=followup
cancel X
cancel B owner=bob
cancel B owner=ann
cancel D owner=bob
send s1 owner=cy -- /stop now please
stop owner=ann
stop owner=ann
finish A
cancel C admin
stop owner=cy
stop session=idle
