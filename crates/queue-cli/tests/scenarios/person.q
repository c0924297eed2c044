# A run that waits for a person frees its slot, and takes it back over the cap.
config { agents: { defaults: { maxConcurrent: 1 } } }
send A
send B session=s2
send C session=s3
progress A person
progress A person
progress A model
status
finish B
finish A
