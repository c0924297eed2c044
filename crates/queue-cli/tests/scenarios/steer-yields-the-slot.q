# After 10 batches of steers, a run takes no more while another group waits for its lane.
config { queue: { lanes: { main: 1 } } }
send A group=g1
send other session=s2 group=g2
send s1 group=g1
seam A
send s2 group=g1
seam A
send s3 group=g1
seam A
send s4 group=g1
seam A
send s5 group=g1
seam A
send s6 group=g1
seam A
send s7 group=g1
seam A
send s8 group=g1
seam A
send s9 group=g1
seam A
send s10 group=g1
seam A
send s11 group=g1
seam A
finish A
