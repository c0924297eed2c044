//! Applies a commit's rows.

use queue_tokio::store::{Commit, Forget, Log, LogRow, RowChange, Table};
use rusqlite::{Connection, Result};

use crate::id_index;

pub(crate) fn log_name(log: Log) -> &'static str {
    match log {
        Log::Ids => "ids",
        Log::Answers => "answers",
    }
}

pub(crate) fn apply(db: &Connection, commit: &Commit) -> Result<()> {
    for (table, changes) in Table::ALL.into_iter().zip(&commit.tables) {
        change(db, table, changes)?;
    }
    for (name, value) in &commit.facts {
        match value {
            Some(value) => db.prepare_cached("REPLACE INTO facts VALUES (?, ?)")?.execute((name, value))?,
            None => db.prepare_cached("DELETE FROM facts WHERE name = ?")?.execute([name])?,
        };
    }
    append(db, Log::Ids, &commit.ids)?;
    append(db, Log::Answers, &commit.answers)?;
    commit.forget.iter().try_for_each(|part| forget(db, part))
}

pub(crate) fn change(db: &Connection, table: Table, changes: &[RowChange]) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let table = table.name();
    let mut put = db.prepare_cached(&format!("REPLACE INTO {table} VALUES (?, ?, ?)"))?;
    let mut update = db.prepare_cached(&format!("UPDATE {table} SET state = ? WHERE number = ?"))?;
    let mut delete = db.prepare_cached(&format!("DELETE FROM {table} WHERE number = ?"))?;
    for change in changes {
        match change {
            RowChange::Put(row) => put.execute((row.number.cast_signed(), &row.state, &row.body))?,
            RowChange::Update(number, state) => update.execute((state, number.cast_signed()))?,
            RowChange::Delete(number) => delete.execute([number.cast_signed()])?,
        };
    }
    Ok(())
}

fn append(db: &Connection, log: Log, rows: &[LogRow]) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut insert = db.prepare_cached(&format!("INSERT OR IGNORE INTO {} VALUES (?, ?, ?, ?)", log_name(log)))?;
    rows.iter().try_for_each(|row| insert.execute((row.number.cast_signed(), &row.owner, row.key, &row.body)).map(drop))
}

fn forget(db: &Connection, Forget { log, through, owner }: &Forget) -> Result<()> {
    let sql = format!("DELETE FROM {} WHERE number <= ?1 AND (?2 IS NULL OR owner = ?2)", log_name(*log));
    db.prepare_cached(&sql)?.execute((through.cast_signed(), owner))?;
    if *log == Log::Ids { id_index::prune(db) } else { Ok(()) }
}
