# An owner holds their own messages, and an admin the session.
config { messages: { queue: { debounceMs: 0 } } }
send R owner=ann
send h1 owner=ann -- /queue hold
send A owner=ann mode=interrupt
send B owner=ann
send C owner=bob
seam R
finish R
send r1 owner=bob -- /queue resume
send h2 owner=root admin -- /queue hold
task T lane=main session=s1
send r2 owner=ann -- /queue resume
send h3 owner=bob -- /queue hold
finish C
status
send r3 owner=root admin -- /queue resume
