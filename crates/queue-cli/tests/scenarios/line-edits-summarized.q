# A message that has been summarized can be removed, but not edited or moved.
config { messages: { queue: { mode: "followup", cap: 1 } } }
send A
send B
send C
send e -- /queue edit 1 other words
send f -- /queue front 1
send r -- /queue remove 1
