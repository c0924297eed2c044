# The line can be listed and changed, and nobody sees another owner's text.
config { messages: { queue: { mode: "followup" } } }
send R owner=ann
send A owner=bob -- bob's secret
send B owner=ann -- second
send C owner=ann thread=private -- elsewhere
send D owner=ann -- fourth
task T lane=main session=s1 owner=ann
send l1 owner=ann -- /queue list
send e1 owner=ann -- /queue remove 1
send e2 owner=ann -- /queue remove 9
send e3 owner=ann -- /queue now 5
send m1 owner=ann -- /queue front 4
send m2 owner=ann -- /queue edit 3 /stop is only text here
send m3 owner=ann -- /queue remove 5
send m4 owner=ann -- /queue now 3
send l2 owner=root admin -- /queue list
seam R
send m5 owner=ann -- /queue now 3
finish R
