//! Migrates a file to the current format, in one transaction.

use std::collections::HashMap;

use queue_tokio::Error;
use queue_tokio::store::id_key;
use rusqlite::Connection;
use serde::Deserialize;
use serde_json::{Value, json};

/// What an id counts as toward the limit, beside its texts.
const ID_BYTES: usize = 64;

const MINUTE_MS: i64 = 60_000;

/// A message's `standing` in version 1.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Standing {
    arrived: u64,
    rank: i64,
    taken: bool,
    folded: bool,
    omitted: u32,
    demoted: bool,
    burst: bool,
    attempts: u8,
    restarts: u8,
}

/// The ids of one minute.
struct Period {
    first: i64,
    through: i64,
    ends: i64,
    bytes: usize,
}

/// Version 3 has the tables of version 2. Its records have more members, which release 0.2 would drop.
pub(crate) fn migrate(db: &mut Connection, version: i32) -> Result<(), Error> {
    let db = db.transaction()?;
    if version == 1 {
        migrate_version_1(&db)?;
    }
    db.pragma_update(None, "user_version", crate::FORMAT_VERSION)?;
    Ok(db.commit()?)
}

fn migrate_version_1(db: &Connection) -> Result<(), Error> {
    db.execute_batch("ALTER TABLE messages RENAME TO old_messages; ALTER TABLE ids RENAME TO old_ids;")?;
    db.execute_batch(include_str!("schema.sql"))?;
    move_messages(db)?;
    move_ids(db)?;
    move_choices(db)?;
    let highest =
        "SELECT coalesce(max(item), 0) FROM (SELECT item FROM old_messages UNION ALL SELECT item FROM old_ids)";
    let last: i64 = db.query_one(highest, [], |row| row.get(0))?;
    put_fact(db, &json!("numbers"), &json!({"numbers": {"item": last, "id": last}}))?;
    db.execute_batch("DROP TABLE old_messages; DROP TABLE old_ids; DROP TABLE overrides; DROP TABLE holds;")?;
    Ok(())
}

fn put_fact(db: &Connection, name: &Value, value: &Value) -> Result<(), Error> {
    db.prepare_cached("REPLACE INTO facts VALUES (?, ?)")?.execute((name.to_string(), value.to_string()))?;
    Ok(())
}

fn move_messages(db: &Connection) -> Result<(), Error> {
    let mut all = db.prepare("SELECT item, standing, message FROM old_messages ORDER BY item")?;
    let mut insert = db.prepare("INSERT INTO messages VALUES (?, ?, ?)")?;
    let mut bursts = Bursts::default();
    let mut rows = all.query([])?;
    while let Some(row) = rows.next()? {
        let (item, standing, message): (i64, String, String) = row.try_into()?;
        let old: Standing = serde_json::from_str(&standing)?;
        let burst = if old.burst && !old.taken && !old.folded { bursts.first_of(item, &message) } else { None };
        let state = json!({
            "since": old.arrived, "rank": old.rank, "burst": burst, "interrupted": old.taken, "summarized": old.folded,
            "omitted": old.omitted, "demoted": old.demoted, "attempts": old.attempts, "restarts": old.restarts,
        });
        // As text, so that the payload stays exactly as it was.
        let body = message.replacen('{', &format!("{{\"arrived\":{},", old.arrived), 1);
        insert.execute((item, state.to_string(), body))?;
    }
    Ok(())
}

/// Version 1 only marks a burst's messages. Version 2 has each name the first, and wants them to be neighbours.
#[derive(Default)]
struct Bursts {
    /// For each session: who sent its latest burst, and the first message of that.
    latest: HashMap<String, (Value, i64)>,
}

impl Bursts {
    fn first_of(&mut self, item: i64, message: &str) -> Option<i64> {
        let message: Value = serde_json::from_str(message).ok()?;
        let details = &message["details"];
        let sender = json!([details["route"], details["from"]["owner"], details["group"]]);
        let latest = self.latest.entry(message["session"].to_string()).or_insert((sender.clone(), item));
        if latest.0 != sender {
            *latest = (sender, item);
        }
        Some(latest.1)
    }
}

/// An id with no outcome belongs to a message, which has it too.
fn move_ids(db: &Connection) -> Result<(), Error> {
    let mut all = db.prepare("SELECT * FROM old_ids WHERE outcome IS NOT NULL ORDER BY item")?;
    let mut insert = db.prepare("INSERT INTO ids VALUES (?, NULL, ?, ?)")?;
    let mut periods: Vec<Period> = Vec::new();
    let mut rows = all.query([])?;
    while let Some(row) = rows.next()? {
        let (item, session, route, id, arrived, outcome): (i64, String, String, String, i64, String) =
            row.try_into()?;
        let route: Value = serde_json::from_str(&route)?;
        let body =
            json!({"session": session, "route": route, "id": id, "item": item, "arrived": arrived, "outcome": outcome});
        insert.execute((item, id_key(&session, &id), body.to_string()))?;
        if periods.last().is_none_or(|period| !(period.ends - MINUTE_MS..period.ends).contains(&arrived)) {
            periods.push(Period { first: item, through: item, ends: arrived + MINUTE_MS, bytes: 0 });
        }
        let period = periods.last_mut().expect("there is one by now");
        period.through = item;
        period.bytes += ID_BYTES + session.len() + id.len();
    }
    periods.into_iter().try_for_each(|Period { first, through, ends, bytes }| {
        put_fact(
            db,
            &json!({"period": ["ids", first]}),
            &json!({"period": {"through": through, "ends": ends, "bytes": bytes}}),
        )
    })
}

/// Overrides and holds become facts. A fact's name must be spelt exactly as the queue spells it.
fn move_choices(db: &Connection) -> Result<(), Error> {
    let mut insert = db.prepare("INSERT INTO facts VALUES (?, ?)")?;
    for row in db.prepare("SELECT * FROM overrides")?.query_map([], |row| row.try_into())? {
        let (session, owner, overrides): (String, String, String) = row?;
        insert.execute((
            format!(r#"{{"override":[{},{owner}]}}"#, json!(session)),
            format!(r#"{{"overrides":{overrides}}}"#),
        ))?;
    }
    for row in db.prepare("SELECT * FROM holds")?.query_map([], |row| row.try_into())? {
        let (session, held): (String, String) = row?;
        insert.execute((format!(r#"{{"hold":{{"session":{},"over":{held}}}}}"#, json!(session)), r#""present""#))?;
    }
    Ok(())
}
