# A phrase stops only its sender's work, and is otherwise a message.
config { queue: { stopPhrases: ["stop", "Hör auf"], botNames: ["ours"] }, messages: { queue: { mode: "followup" } } }
send A owner=ann -- stop
send B owner=bob -- Stop.
send C owner=ann -- stop it
send D owner=ann guest -- stop
send E owner=ann -- /stop@theirs
send F owner=ann -- HÖR AUF!!
send G owner=ann -- stop
send H owner=bob -- stop
