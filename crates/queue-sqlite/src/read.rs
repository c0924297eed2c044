//! Reads rows back.

use queue_tokio::Error;
use queue_tokio::store::{Commit, Contents, Export, Log, LogRow, Row, Table};
use rusqlite::{Connection, OptionalExtension, Result};

use crate::write::log_name;

fn row(row: &rusqlite::Row<'_>) -> Result<Row> {
    Ok(Row { number: row.get::<_, i64>(0)?.cast_unsigned(), state: row.get(1)?, body: row.get(2)? })
}

fn log_row(row: &rusqlite::Row<'_>) -> Result<LogRow> {
    Ok(LogRow {
        number: row.get::<_, i64>(0)?.cast_unsigned(),
        owner: row.get(1)?,
        key: row.get(2)?,
        body: row.get(3)?,
    })
}

fn fact(row: &rusqlite::Row<'_>) -> Result<(String, String)> {
    Ok((row.get(0)?, row.get(1)?))
}

pub(crate) fn table(db: &Connection, table: Table) -> Result<Vec<Row>> {
    db.prepare(&format!("SELECT * FROM {}", table.name()))?.query_map([], row)?.collect()
}

pub(crate) fn contents(db: &Connection, max_ids: u64) -> Result<Contents> {
    let [messages, runs, replies] = Table::ALL.map(|which| table(db, which));
    let mut newest = db.prepare("SELECT * FROM ids ORDER BY number DESC LIMIT ?")?;
    Ok(Contents {
        tables: [messages?, runs?, replies?],
        facts: db.prepare("SELECT * FROM facts")?.query_map([], fact)?.collect::<Result<_>>()?,
        ids: newest.query_map([i64::try_from(max_ids).unwrap_or(i64::MAX)], log_row)?.collect::<Result<_>>()?,
    })
}

pub(crate) fn answer(db: &Connection, number: u64) -> Result<Option<String>> {
    let mut find = db.prepare_cached("SELECT body FROM answers WHERE number = ?")?;
    find.query_one([number.cast_signed()], |row| row.get(0)).optional()
}

/// In one transaction, which sees the file as it was when it began.
pub(crate) fn export(db: &Connection, sink: impl FnMut(Commit) -> Result<(), Error>) -> Result<(), Error> {
    let db = db.unchecked_transaction()?;
    let mut export = Export::new(sink);
    for table in Table::ALL {
        for found in db.prepare(&format!("SELECT * FROM {}", table.name()))?.query_map([], row)? {
            export.row(table, found?)?;
        }
    }
    for found in db.prepare("SELECT * FROM facts")?.query_map([], fact)? {
        export.fact(found?)?;
    }
    for log in [Log::Ids, Log::Answers] {
        for found in db.prepare(&format!("SELECT * FROM {}", log_name(log)))?.query_map([], log_row)? {
            export.log_row(log, found?)?;
        }
    }
    export.finish()
}
