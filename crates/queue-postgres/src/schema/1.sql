-- Format version 1. Records are JSON in bytea, which takes any text whatever the database's encoding.
--
-- Who leads is in `leases`. Who may write is in `heads`, which has one row for each queue. Each commit deletes that
-- row, by a key that only its writer knows, and adds the next. So a commit fails as a whole if another leader has
-- taken over, if a later commit has overtaken it, or if the database has lost the one before it.

CREATE TABLE agent_queue.format (version integer NOT NULL);
INSERT INTO agent_queue.format VALUES (1);

CREATE TABLE agent_queue.queues (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    admin_id text,
    admin_token text
);
CREATE TABLE agent_queue.leases (queue integer PRIMARY KEY, epoch bigint NOT NULL, term bigint NOT NULL, holder text NOT NULL, ends timestamptz NOT NULL);
CREATE TABLE agent_queue.heads (queue integer, epoch bigint, serial bigint, PRIMARY KEY (queue, epoch, serial));

CREATE TABLE agent_queue.messages (number bigint, queue integer, state bytea NOT NULL, body bytea NOT NULL, PRIMARY KEY (queue, number));
CREATE TABLE agent_queue.runs (LIKE agent_queue.messages INCLUDING ALL);
CREATE TABLE agent_queue.replies (LIKE agent_queue.messages INCLUDING ALL);
CREATE TABLE agent_queue.facts (queue integer, hash bytea, name bytea NOT NULL, value bytea NOT NULL, PRIMARY KEY (queue, hash));
CREATE TABLE agent_queue.answers (number bigint, key bigint NOT NULL, queue integer, owner bytea, body bytea NOT NULL, PRIMARY KEY (queue, number));
CREATE TABLE agent_queue.ids (LIKE agent_queue.answers INCLUDING ALL);
CREATE INDEX ON agent_queue.ids (key);
