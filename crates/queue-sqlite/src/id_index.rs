//! Finds ids by their keys.
//!
//! Keys are random, so an ordinary index would cost each message a page of its own in every commit. This one is
//! written only for ids that have left the queue's memory, many at a time. It is in parts by number, so that adding
//! to it touches one part, and forgetting drops whole parts.

use rusqlite::{Connection, Result};

/// A part covers 2²⁰ numbers.
const PART_BITS: u32 = 20;

/// How far ahead of need it is brought.
const AHEAD: i64 = 32_768;

pub(crate) fn find(db: &Connection, keys: &[i64], last_number: u64) -> Result<Vec<String>> {
    let db = db.unchecked_transaction()?;
    let ends = "SELECT (SELECT min(number) FROM ids), (SELECT max(number) FROM ids), number FROM id_index_end";
    let (Some(first), Some(last), indexed): (Option<i64>, Option<i64>, i64) =
        db.prepare_cached(ends)?.query_one([], |row| row.try_into())?
    else {
        return Ok(Vec::new());
    };
    let needed = i64::try_from(last_number).unwrap_or(i64::MAX).min(last);
    if indexed < needed {
        let end = last.min(needed + AHEAD);
        let add = "INSERT INTO id_index SELECT number >> ?, key, number FROM ids WHERE number > ? AND number <= ? ORDER BY 1, 2";
        db.prepare_cached(add)?.execute((PART_BITS, indexed, end))?;
        db.prepare_cached("UPDATE id_index_end SET number = ?")?.execute([end])?;
    }
    let mut found = Vec::new();
    let mut probe = db.prepare_cached(
        "SELECT body FROM id_index CROSS JOIN ids USING (number) WHERE part = ? AND id_index.key = ?",
    )?;
    for part in first >> PART_BITS..=needed >> PART_BITS {
        for key in keys {
            for body in probe.query_map((part, key), |row| row.get(0))? {
                found.push(body?);
            }
        }
    }
    drop(probe);
    db.commit().map(|()| found)
}

/// Drops the parts none of whose ids is left.
pub(crate) fn prune(db: &Connection) -> Result<()> {
    let sql = "DELETE FROM id_index WHERE part < coalesce((SELECT min(number) FROM ids) >> ?, 1 << 62)";
    db.prepare_cached(sql)?.execute([PART_BITS]).map(drop)
}
