# No reply of a cleared owner goes out on its way to being deleted.
outlet host
send A owner=ann
say A -- one
say A -- two
say A -- three
undelivered 1
clear ann
