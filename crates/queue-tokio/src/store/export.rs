//! For copying all that a store holds into another.

use queue_core::store::{Fact, FactKey};

use super::codec::json;
use super::{Commit, Log, LogRow, Row, RowChange, Table};
use crate::Error;

const PART_BYTES: usize = 8 << 20;

/// About what a row takes beside its texts.
const ROW_BYTES: usize = 100;

/// The fact that [`Remote::keep`](crate::remote::Remote::keep) would store, for a store that no queue has open.
pub fn kept_fact(name: &str, text: &str) -> (String, Option<String>) {
    (json(&FactKey::Host(name.into())), Some(json(&Fact::Text(text.into()))))
}

/// Gathers rows into [`Commit`]s of a few megabytes, which together would fill an empty store with them.
#[derive(Debug)]
pub struct Export<F> {
    sink: F,
    part: Commit,
    bytes: usize,
}

impl<F: FnMut(Commit) -> Result<(), Error>> Export<F> {
    /// One that gives each commit to `sink`.
    pub fn new(sink: F) -> Self {
        Self { sink, part: Commit::default(), bytes: 0 }
    }

    /// Adds a row of a table.
    pub fn row(&mut self, table: Table, row: Row) -> Result<(), Error> {
        let bytes = row.state.len() + row.body.len();
        self.part.tables[table as usize].push(RowChange::Put(row));
        self.count(bytes)
    }

    /// Adds a name and its value.
    pub fn fact(&mut self, (name, value): (String, String)) -> Result<(), Error> {
        let bytes = name.len() + value.len();
        self.part.facts.push((name, Some(value)));
        self.count(bytes)
    }

    /// Adds a row of a log.
    pub fn log_row(&mut self, log: Log, row: LogRow) -> Result<(), Error> {
        let bytes = row.body.len();
        match log {
            Log::Ids => self.part.ids.push(row),
            Log::Answers => self.part.answers.push(row),
        }
        self.count(bytes)
    }

    /// Gives the sink what is left.
    pub fn finish(mut self) -> Result<(), Error> {
        (self.sink)(self.part)
    }

    fn count(&mut self, bytes: usize) -> Result<(), Error> {
        self.bytes += bytes + ROW_BYTES;
        if self.bytes < PART_BYTES {
            return Ok(());
        }
        self.bytes = 0;
        (self.sink)(std::mem::take(&mut self.part))
    }
}
