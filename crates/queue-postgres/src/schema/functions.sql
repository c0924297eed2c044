-- Installed again by each migration.

-- The id of the queue with that name, which is made if need be.
CREATE OR REPLACE FUNCTION agent_queue.open(queue_name text) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    q integer;
BEGIN
    SELECT id INTO q FROM agent_queue.queues WHERE name = queue_name;
    IF NOT FOUND THEN
        INSERT INTO agent_queue.queues (name) VALUES (queue_name) ON CONFLICT DO NOTHING RETURNING id INTO q;
        IF NOT FOUND THEN
            RETURN agent_queue.open(queue_name);
        END IF;
        INSERT INTO agent_queue.leases VALUES (q, 0, 0, '', '-infinity');
        INSERT INTO agent_queue.heads VALUES (q, 0, 0);
    END IF;
    RETURN q;
END $$;

-- Has this transaction's commit wait for the disk, whatever the server's default is.
CREATE OR REPLACE FUNCTION agent_queue.be_durable() RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', true) END
$$;

-- Changes with each renewal. No clock is compared with `ends`.
CREATE OR REPLACE FUNCTION agent_queue.renewal_stamp(lease agent_queue.leases) RETURNS text LANGUAGE sql AS $$
    SELECT lease.term || ' ' || extract(epoch FROM lease.ends)
$$;

-- Takes the lease if it was released, or if its last renewal is still `expired_stamp`. Either way it returns the lease.
CREATE OR REPLACE FUNCTION agent_queue.claim(q integer, new_term bigint, new_holder text, expired_stamp text) RETURNS SETOF agent_queue.leases
LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
    won bigint;
BEGIN
    UPDATE agent_queue.leases lease SET epoch = epoch + 1, term = new_term, holder = new_holder
    WHERE queue = q AND (term = 0 OR agent_queue.renewal_stamp(lease) = expired_stamp) RETURNING epoch INTO won;
    IF FOUND THEN
        PERFORM agent_queue.be_durable();
        -- A commit that is under way replaces the row meanwhile.
        FOR attempt IN 1..1000 LOOP
            DELETE FROM agent_queue.heads WHERE queue = q;
            EXIT WHEN FOUND;
        END LOOP;
        IF NOT FOUND THEN
            RAISE 'the last leader is still writing';
        END IF;
        INSERT INTO agent_queue.heads VALUES (q, won, new_term);
    END IF;
    RETURN QUERY SELECT * FROM agent_queue.leases WHERE queue = q;
END $$;

-- Replaces the head, which has one of the serials from `known` on. False if it has none of them.
CREATE OR REPLACE FUNCTION agent_queue.advance(q integer, own_epoch bigint, known bigint, next bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    -- Each earlier commit whose answer was lost may replace the row while this one waits for it.
    FOR attempt IN 1..least(next - known, 1000) LOOP
        DELETE FROM agent_queue.heads WHERE queue = q AND epoch = own_epoch AND serial >= known AND serial < next;
        IF FOUND THEN
            INSERT INTO agent_queue.heads VALUES (q, own_epoch, next);
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END $$;

CREATE OR REPLACE FUNCTION agent_queue.find_ids(q integer, keys bigint[]) RETURNS SETOF bytea
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    -- The sum keeps the planner from going through the whole queue by its primary key.
    RETURN QUERY SELECT body FROM agent_queue.ids WHERE key = ANY (keys) AND queue + 0 = q;
END $$;
