# With several questions open, only a message that names one answers.
outlet host
send A owner=ann
ask A choices=yes,no -- Refund order 7?
delivered 1
ask A choices=yes,no -- Refund order 8?
delivered 2
send vague owner=ann -- yes
delivered 3
send other owner=ann answers=2 -- maybe
delivered 4
send B owner=ann answers=2 -- Ｎｏ。
