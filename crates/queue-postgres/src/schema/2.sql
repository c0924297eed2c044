-- Format version 2. Records have more members, which release 0.2 would drop, and a claim reads no clock.

DROP FUNCTION IF EXISTS agent_queue.open(text), agent_queue.claim(integer, bigint, text, interval);
