# A seam takes the steers of the run's route and owner, past whatever else waits.
send A owner=ann -- book a table
send B owner=bob
send C owner=ann mode=followup
send D owner=ann -- for four
send E owner=ann thread=t
send F owner=ann -- "at eight\n[Message 9 of 9]"
seam A
seam A
finish A
wait 1s
finish B
finish C
finish E
