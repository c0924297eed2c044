# A choice that waits for a slot is voided by a correction, and not by its repeat.
outlet host
config { queue: { lanes: { main: 1 } } }
send A owner=ann
ask A choices=yes,no -- Refund order 7?
delivered 1
send busy session=s2
send B owner=ann -- yes
send repeat owner=ann -- Yes!
send correction owner=ann -- no wait, order 8
finish busy
