//! A commit as the arguments of one call, the function that applies it, and rows as they are read back.

use queue_tokio::store::{Commit, Log, LogRow, Row, RowChange, Table};
use tokio_postgres::types::{ToSql, Type};

use crate::link::Param;

pub(crate) const LOGS: [Log; 2] = [Log::Ids, Log::Answers];

pub(crate) fn log_name(log: Log) -> &'static str {
    match log {
        Log::Ids => "ids",
        Log::Answers => "answers",
    }
}

/// Defines `agent_queue.commit`, whose arguments are those of [`Arguments`], in their order.
///
/// A row is replaced by deleting and inserting it, since an insert that allows for a conflict costs twice as much.
/// The planner is held to indexes, since it keeps its plans, and may make them while the tables are empty.
pub(crate) fn commit_function() -> String {
    // `OFFSET` keeps the planner from turning the join around, and so going through the whole queue.
    let clear = |t: &str| {
        format!(
            "DELETE FROM agent_queue.{t} WHERE ctid = ANY (ARRAY(
                 SELECT place FROM unnest({t}_firsts, {t}_lasts) span(first, last), LATERAL (
                     SELECT ctid AS place FROM agent_queue.{t} WHERE queue = q AND number BETWEEN span.first AND span.last OFFSET 0
                 ) cleared));"
        )
    };
    let mut arguments = String::new();
    let mut body = String::new();
    for t in Table::ALL.map(Table::name) {
        arguments += &format!(
            "{t}_firsts bigint[], {t}_lasts bigint[], {t}_put bigint[], {t}_states bytea[], {t}_bodies bytea[], {t}_updated bigint[], {t}_new_states bytea[], "
        );
        body += &format!(
            "IF {t}_firsts <> '{{}}' THEN
                 {}
                 IF {t}_put <> '{{}}' THEN
                     INSERT INTO agent_queue.{t} (queue, number, state, body) SELECT q, unnest({t}_put), unnest({t}_states), unnest({t}_bodies);
                 END IF;
             END IF;
             IF {t}_updated <> '{{}}' THEN
                 FOR change IN SELECT unnest({t}_updated) AS number, unnest({t}_new_states) AS state LOOP
                     UPDATE agent_queue.{t} SET state = change.state WHERE queue = q AND number = change.number;
                 END LOOP;
             END IF;\n",
            clear(t)
        );
    }
    for l in LOGS.map(log_name) {
        arguments += &format!(
            "{l}_firsts bigint[], {l}_lasts bigint[], {l}_added bigint[], {l}_owners bytea[], {l}_keys bigint[], {l}_bodies bytea[], {l}_through bigint[], {l}_whose bytea[], "
        );
        body += &format!(
            "IF {l}_added <> '{{}}' THEN
                 {}
                 INSERT INTO agent_queue.{l} (queue, number, owner, key, body)
                 SELECT q, unnest({l}_added), unnest({l}_owners), unnest({l}_keys), unnest({l}_bodies);
             END IF;
             FOR i IN 1..cardinality({l}_through) LOOP
                 DELETE FROM agent_queue.{l} WHERE queue = q AND number <= {l}_through[i] AND ({l}_whose[i] IS NULL OR owner = {l}_whose[i]);
             END LOOP;\n",
            clear(l)
        );
    }
    format!(
        "CREATE OR REPLACE FUNCTION agent_queue.commit(q integer, own_epoch bigint, known bigint, next bigint, {arguments}
             fact_names bytea[], fact_values bytea[]) RETURNS boolean LANGUAGE plpgsql
         SET lock_timeout = '4s' SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
         SET plan_cache_mode = force_generic_plan AS $$
         DECLARE
             change record;
             fact record;
         BEGIN
             IF NOT agent_queue.advance(q, own_epoch, known, next) THEN
                 RETURN false;
             END IF;
             PERFORM agent_queue.be_durable();
             {body}
             IF fact_names = '{{}}' THEN
                 RETURN true;
             END IF;
             FOR fact IN SELECT unnest(fact_names) AS name, unnest(fact_values) AS value LOOP
                 IF fact.value IS NULL THEN
                     DELETE FROM agent_queue.facts WHERE queue = q AND hash = sha256(fact.name);
                 ELSE
                     INSERT INTO agent_queue.facts VALUES (q, sha256(fact.name), fact.name, fact.value)
                     ON CONFLICT (queue, hash) DO UPDATE SET value = excluded.value;
                 END IF;
             END LOOP;
             RETURN true;
         END $$;"
    )
}

/// Which head a commit replaces, and by which.
#[derive(Clone, Copy)]
pub(crate) struct Head {
    pub(crate) queue: i32,
    pub(crate) epoch: i64,
    /// The last serial that is known to be committed.
    pub(crate) known: i64,
    /// The last that has been sent.
    pub(crate) sent: i64,
}

/// The arguments of `agent_queue.commit`.
pub(crate) struct Arguments {
    all: Vec<(Box<dyn ToSql + Send + Sync>, Type)>,
    /// The size of their texts.
    pub(crate) bytes: usize,
}

impl Arguments {
    pub(crate) fn new(head: Head, commit: &Commit) -> Self {
        let mut arguments = Self { all: vec![(Box::new(head.queue), Type::INT4)], bytes: 0 };
        for number in [head.epoch, head.known, head.sent] {
            arguments.all.push((Box::new(number), Type::INT8));
        }
        commit.tables.iter().for_each(|changes| arguments.add_table(changes));
        for (log, rows) in LOGS.into_iter().zip([&commit.ids, &commit.answers]) {
            let forgotten = || commit.forget.iter().filter(move |forget| forget.log == log);
            arguments.add_spans(rows.iter().map(|row| row.number));
            arguments.add_numbers(rows.iter().map(|row| row.number.cast_signed()));
            arguments.add_texts(rows.iter().map(|row| row.owner.as_ref()));
            arguments.add_numbers(rows.iter().map(|row| row.key));
            arguments.add_texts(rows.iter().map(|row| Some(&row.body)));
            arguments.add_numbers(forgotten().map(|forget| forget.through.cast_signed()));
            arguments.add_texts(forgotten().map(|forget| forget.owner.as_ref()));
        }
        arguments.add_texts(commit.facts.iter().map(|(name, _)| Some(name)));
        arguments.add_texts(commit.facts.iter().map(|(_, value)| value.as_ref()));
        arguments
    }

    pub(crate) fn statement(&self) -> String {
        let places: Vec<_> = (1..=self.all.len()).map(|number| format!("${number}")).collect();
        format!("SELECT agent_queue.commit({})", places.join(","))
    }

    pub(crate) fn params(&self) -> Vec<Param<'_>> {
        self.all.iter().map(|(value, kind)| (&**value as &(dyn ToSql + Sync), kind.clone())).collect()
    }

    fn add_table(&mut self, changes: &[RowChange]) {
        let (mut put, mut updated, mut deleted) = (Vec::new(), Vec::new(), Vec::new());
        for change in changes {
            match change {
                RowChange::Put(row) => put.push(row),
                RowChange::Update(number, state) => updated.push((number.cast_signed(), state)),
                RowChange::Delete(number) => deleted.push(*number),
            }
        }
        self.add_spans(deleted.into_iter().chain(put.iter().map(|row| row.number)));
        self.add_numbers(put.iter().map(|row| row.number.cast_signed()));
        self.add_texts(put.iter().map(|row| Some(&row.state)));
        self.add_texts(put.iter().map(|row| Some(&row.body)));
        self.add_numbers(updated.iter().map(|&(number, _)| number));
        self.add_texts(updated.iter().map(|&(_, state)| Some(state)));
    }

    /// Adds the first and the last of each run of neighbouring numbers, which takes only one search of the index.
    fn add_spans(&mut self, numbers: impl Iterator<Item = u64>) {
        let mut numbers: Vec<_> = numbers.map(u64::cast_signed).collect();
        numbers.sort_unstable();
        let spans = numbers.chunk_by(|one, next| next - one <= 1);
        self.add_numbers(spans.clone().map(|span| span[0]));
        self.add_numbers(spans.map(|span| span[span.len() - 1]));
    }

    fn add_numbers(&mut self, numbers: impl Iterator<Item = i64>) {
        self.all.push((Box::new(numbers.collect::<Vec<_>>()), Type::INT8_ARRAY));
    }

    fn add_texts<'a>(&mut self, texts: impl Iterator<Item = Option<&'a String>>) {
        let texts: Vec<_> = texts.map(|text| text.map(|text| text.as_bytes().to_vec())).collect();
        self.bytes += texts.iter().flatten().map(Vec::len).sum::<usize>();
        self.all.push((Box::new(texts), Type::BYTEA_ARRAY));
    }
}

pub(crate) fn text(row: &tokio_postgres::Row, column: usize) -> String {
    String::from_utf8_lossy(row.get(column)).into_owned()
}

pub(crate) const ROW: &str = "number, state, body";

pub(crate) fn row(found: &tokio_postgres::Row) -> Row {
    Row { number: found.get::<_, i64>(0).cast_unsigned(), state: text(found, 1), body: text(found, 2) }
}

pub(crate) const LOG_ROW: &str = "number, owner, key, body";

pub(crate) fn log_row(found: &tokio_postgres::Row) -> LogRow {
    let owner = found.get::<_, Option<&[u8]>>(1).map(|_| text(found, 1));
    LogRow { number: found.get::<_, i64>(0).cast_unsigned(), owner, key: found.get(2), body: text(found, 3) }
}

pub(crate) const FACT: &str = "name, value";

pub(crate) fn fact(found: &tokio_postgres::Row) -> (String, String) {
    (text(found, 0), text(found, 1))
}
