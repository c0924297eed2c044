//! What the queue needs of a store. `queue-sqlite` and `queue-postgres` each have one.
//!
//! A store keeps rows of JSON text that it need not understand: three numbered tables, named facts, and two logs.
//! `queue-store-tests` checks that one does so rightly.

pub(crate) mod codec;
mod export;
mod rows;

use std::fmt;
use std::sync::Arc;

pub use export::{Export, kept_fact};
pub use queue_core::store::Log;
pub use rows::{Commit, Contents, Forget, LogRow, Row, RowChange, Table, id_key};
use tokio::time::Instant;

use crate::Error;

/// Keeps the queue's rows across restarts.
///
/// The methods may block. After `load` they are called on a thread of their own, one at a time.
pub trait Store: Send + 'static {
    /// Everything that is kept. Of the logs, only the `max_ids` highest numbers in that of ids are wanted.
    fn load(&mut self, max_ids: u64) -> Result<Contents, StoreError>;

    /// Applies all of `commit` or none, and returns once it would survive a loss of power.
    ///
    /// After an error its changes come again, with later ones. Once that later commit has succeeded, the failed one
    /// must never take effect.
    fn commit(&mut self, commit: &Commit) -> Result<(), CommitError>;

    /// The bodies of the rows in [`Log::Ids`] that have one of these keys. Those with a number above `last_number`
    /// may be left out.
    fn find_ids(&mut self, keys: &[i64], last_number: u64) -> Result<Vec<String>, StoreError>;

    /// The body of the row in [`Log::Answers`] with that number.
    fn find_answer(&mut self, number: u64) -> Result<Option<String>, StoreError>;

    /// How many bytes of new messages it can take and still have room to work them off. `None` if it cannot tell.
    fn room(&mut self) -> Option<u64> {
        None
    }

    /// Called once as the queue starts, for a store that can be taken over by another process.
    fn watch(&mut self, halt: Halt) {
        let _ = halt;
    }
}

/// Lets a store end its queue, from any thread.
pub struct Halt(Box<dyn Fn(Instant, StoreError) + Send + Sync>);

impl Halt {
    /// One that calls `halt` with the time of the end, for testing a store without a queue.
    pub fn new(halt: impl Fn(Instant, StoreError) + Send + Sync + 'static) -> Self {
        Self(Box::new(halt))
    }

    /// Drops the queue's runs and closes it. `cause` becomes its [`store_error`](crate::Closed::store_error).
    pub fn now(&self, cause: StoreError) {
        self.at(Instant::now(), cause);
    }

    /// From `end` on, the queue halts before it does or answers anything, unless a later call has put that off.
    /// So a process that was frozen past its lease tells nobody what is no longer true.
    pub fn at(&self, end: Instant, cause: StoreError) {
        (self.0)(end, cause);
    }
}

impl fmt::Debug for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Halt")
    }
}

/// Why a commit failed, and what the store may have of it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CommitError {
    /// None of it, for certain.
    #[error(transparent)]
    NotApplied(StoreError),
    /// All of it or none of it, as when an fsync has failed or an answer was lost.
    #[error(transparent)]
    Unknown(StoreError),
}

/// Why something was not stored or could not be read. It displays the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct StoreError {
    cause: Arc<dyn std::error::Error + Send + Sync>,
    may_be_stored: bool,
}

impl StoreError {
    /// From an error or a text.
    pub fn new(cause: impl Into<Error>) -> Self {
        Self { cause: cause.into().into(), may_be_stored: false }
    }

    /// Whether the store may have it all the same. If so, send a message again only with the same id.
    pub fn may_be_stored(&self) -> bool {
        self.may_be_stored
    }

    pub(crate) fn in_doubt(self) -> Self {
        Self { may_be_stored: true, ..self }
    }
}
