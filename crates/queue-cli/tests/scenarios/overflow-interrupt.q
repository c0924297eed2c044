# What an interrupt supersedes does not count, and a refused one aborts nothing.
config { messages: { queue: { cap: 1, drop: "new" } } }
send R
send A mode=followup
send I mode=interrupt
cancel A
send B
send J mode=interrupt
