//! The rows that a store keeps. Every text is JSON, so none holds a NUL.

use std::hash::Hasher;

use queue_core::store::Log;
use siphasher::sip::SipHasher13;

/// The tables whose rows go by a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    /// Messages that have no outcome yet, or were interrupted.
    Messages,
    /// Active runs.
    Runs,
    /// Replies that have not been acknowledged.
    Replies,
}

impl Table {
    /// All of them, in the order of [`Commit::tables`] and [`Contents::tables`].
    pub const ALL: [Self; 3] = [Self::Messages, Self::Runs, Self::Replies];

    /// A name that will do in SQL.
    pub fn name(self) -> &'static str {
        ["messages", "runs", "replies"][self as usize]
    }
}

/// A row of a [`Table`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    /// It is below 2⁶³.
    pub number: u64,
    /// The small part, which changes.
    pub state: String,
    /// The large part, which seldom does.
    pub body: String,
}

/// A change to a [`Table`]. A commit has at most one for each number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RowChange {
    /// Keep it, in place of any with the same number.
    Put(Row),
    /// Replace the state of the row with that number, if there is one.
    Update(u64, String),
    /// Delete the row with that number, if there is one.
    Delete(u64),
}

/// A row of a [`Log`]. It never changes, so one that comes again may be ignored.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogRow {
    /// It is below 2⁶³. In the log of ids, numbers only rise.
    pub number: u64,
    /// Whose it is.
    pub owner: Option<String>,
    /// In the log of ids, its [`id_key`]. Otherwise 0.
    pub key: i64,
    /// The record.
    pub body: String,
}

/// Deletes the start of a [`Log`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Forget {
    /// Which.
    pub log: Log,
    /// The highest number to delete.
    pub through: u64,
    /// If there is one, only the rows with this owner go.
    pub owner: Option<String>,
}

/// What one commit changes. Apply `forget` last. Otherwise the order does not matter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Commit {
    /// For each of [`Table::ALL`].
    pub tables: [Vec<RowChange>; 3],
    /// Each a name and its new value, or `None` to delete it. A name comes once, and can have some kilobytes.
    pub facts: Vec<(String, Option<String>)>,
    /// Additions to [`Log::Ids`].
    pub ids: Vec<LogRow>,
    /// Additions to [`Log::Answers`].
    pub answers: Vec<LogRow>,
    /// Deletions from the two logs.
    pub forget: Vec<Forget>,
}

/// What a store holds. The order within a list does not matter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// For each of [`Table::ALL`].
    pub tables: [Vec<Row>; 3],
    /// Each a name and its value.
    pub facts: Vec<(String, String)>,
    /// The newest rows of [`Log::Ids`].
    pub ids: Vec<LogRow>,
}

/// What an id is looked up by. It is part of every store's format: SipHash-1-3 with a key of zeros, of the session,
/// the byte 255 and the id.
pub fn id_key(session: &str, id: &str) -> i64 {
    let mut hasher = SipHasher13::new();
    for part in [session.as_bytes(), &[0xff], id.as_bytes()] {
        hasher.write(part);
    }
    hasher.finish().cast_signed()
}
