# An id is a duplicate on its route while it has no outcome, and for 24 hours after that.
config { diagnostics: { enabled: false } }
send A
send A
send A thread=t
send S session=s2 -- /queue
send S session=s2 -- /queue
wait 86399999
send S session=s2 -- /queue
wait 1
send S session=s2 -- /queue
send A
finish A
send A
