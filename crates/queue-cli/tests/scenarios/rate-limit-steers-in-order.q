# Steers that were confirmed out of order are tried again in the order of their arrival.
config {messages: {queue: {debounceMs: 0}}}
agent push
send A
send B
send C
send D
taken A D
taken A B
finish A retry=0
