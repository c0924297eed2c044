//! Keeps a `queue-tokio` queue in one SQLite file, so that nothing accepted is lost at a restart and
//! nothing that an agent may have seen is run again unasked.
//!
//! ```
//! use queue_sqlite::SqliteStore;
//! use queue_tokio::{Message, Queue, Settings};
//!
//! # #[tokio::main] async fn main() -> Result<(), queue_tokio::Error> {
//! # let folder = tempfile::tempdir()?;
//! let queue = Queue::builder(Settings::default())
//!     .store(SqliteStore::open(folder.path().join("queue.db"))?)?
//!     .deliver(|_, reply| async move { println!("{}", reply.text()) })
//!     .agent(|_, turn| async move { Ok(turn.prompt()) });
//!
//! queue.submit(Message::new("chat", "hello").with_id("update-17")).stored().await?;
//! // Now the chat platform may be told that the message has arrived.
//! queue.drain().await;
//! # Ok(()) }
//! ```
//!
//! Payloads are stored as JSON, through serde.

mod id_index;
mod migrate;
mod open;
mod read;
mod room;
mod write;

use std::fs::File;
use std::path::{Path, PathBuf};

use queue_tokio::store::{Commit, CommitError, Contents, RowChange, Table};
use queue_tokio::{Error, ItemId, Message, Store, StoreError};
use rusqlite::Connection;
use serde::de::DeserializeOwned;

pub use open::{FORMAT_VERSION, OpenError};

/// An open file. While it is open, no other queue can open it.
#[derive(Debug)]
pub struct SqliteStore {
    path: PathBuf,
    db: Connection,
    volume: room::Volume,
    /// A commit has failed at its very end, and may yet turn up after a crash.
    is_in_doubt: bool,
    /// Last, so that it is released after the connection has closed.
    _lock: File,
}

/// A stored message that no longer decodes. It stays in the file, and is tried again at each start.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SetAside {
    /// The queue's number for it.
    pub item: ItemId,
    /// The message as it is stored.
    pub json: String,
    /// Why it does not decode.
    pub error: String,
}

impl SqliteStore {
    /// Opens the file, or creates it and its folder, readable by their owner only. One of an older format is
    /// brought up to date, wholly or not at all.
    ///
    /// A file that is damaged, is not a queue's or comes from a newer version is refused and left as it is.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        open::open(path.as_ref())
    }

    /// The messages that a queue with payloads of type `P` would set aside. It also logs each when it starts.
    pub fn set_aside<P: DeserializeOwned>(&self) -> Result<Vec<SetAside>, StoreError> {
        let undecodable = |row: queue_tokio::store::Row| {
            let error = serde_json::from_str::<Message<P>>(&row.body).err()?.to_string();
            Some(SetAside { item: ItemId::new(row.number), json: row.body, error })
        };
        Ok(self.explain(read::table(&self.db, Table::Messages))?.into_iter().filter_map(undecodable).collect())
    }

    /// Deletes a message that was set aside. Call it before the store is given to a queue.
    pub fn discard(&self, item: ItemId) -> Result<(), StoreError> {
        self.explain(write::change(&self.db, Table::Messages, &[RowChange::Delete(item.get())]))
    }

    /// Gives `sink` all that the file at `path` holds at one moment, in parts. A queue may be using it meanwhile.
    pub fn export(path: impl AsRef<Path>, sink: impl FnMut(Commit) -> Result<(), Error>) -> Result<(), Error> {
        read::export(&open::open_to_read(path.as_ref())?, sink)
    }

    fn explain<T>(&self, result: rusqlite::Result<T>) -> Result<T, StoreError> {
        result.map_err(|error| self.error(&error))
    }

    fn error(&self, error: &rusqlite::Error) -> StoreError {
        StoreError::new(format!("{}: {error}", self.path.display()))
    }

    fn try_commit(&mut self, commit: &Commit) -> Result<(), CommitError> {
        let not_applied = |error| CommitError::NotApplied(self.error(&error));
        let transaction = self.db.unchecked_transaction().map_err(not_applied)?;
        write::apply(&transaction, commit).map_err(not_applied)?;
        if self.is_in_doubt {
            // The doubtful commit lies at the end of the log until another is written over it, so write something.
            transaction.pragma_update(None, "user_version", FORMAT_VERSION).map_err(not_applied)?;
        }
        let result = transaction.commit();
        self.is_in_doubt = result.is_err();
        result.map_err(|error| CommitError::Unknown(self.error(&error)))
    }
}

impl Store for SqliteStore {
    fn load(&mut self, max_ids: u64) -> Result<Contents, StoreError> {
        self.explain(read::contents(&self.db, max_ids))
    }

    fn commit(&mut self, commit: &Commit) -> Result<(), CommitError> {
        let result = self.try_commit(commit);
        if result.is_err() {
            room::rewind_log(&self.db);
        }
        result
    }

    fn find_ids(&mut self, keys: &[i64], last_number: u64) -> Result<Vec<String>, StoreError> {
        self.explain(id_index::find(&self.db, keys, last_number))
    }

    fn find_answer(&mut self, number: u64) -> Result<Option<String>, StoreError> {
        self.explain(read::answer(&self.db, number))
    }

    fn room(&mut self) -> Option<u64> {
        self.volume.room(&self.db)
    }
}

impl Drop for SqliteStore {
    fn drop(&mut self) {
        room::shrink(&self.db);
    }
}
