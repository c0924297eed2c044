//! Keeps a `queue-tokio` queue in PostgreSQL. Several processes can share one: one leads, and the others wait to.
//!
//! ```no_run
//! use queue_postgres::Database;
//! use queue_tokio::{Queue, Settings};
//!
//! # #[tokio::main] async fn main() -> Result<(), queue_tokio::Error> {
//! let database = Database::connect("postgres://bot@db.example.com/bots?sslmode=verify-full", "default").await?;
//! loop {
//!     let store = database.lead("this host's name").await;
//!     let queue = Queue::builder(Settings::default())
//!         .store(store)?
//!         .deliver(|_, reply| async move { println!("{}", reply.text()) })
//!         .agent(|_, turn| async move { Ok(turn.prompt()) });
//!     // Submit messages. If the lease is lost, the queue drops its runs and closes.
//!     if let Some(cause) = queue.closed().await.store_error {
//!         eprintln!("no longer leading: {cause}");
//!     }
//! }
//! # }
//! ```
//!
//! Each call is one statement that rests on nothing of its connection, so it works through PgBouncer's transaction
//! pooling, and a process that freezes holds no lock. `schema/1.sql` says how a deposed leader is kept from writing.

mod copy;
mod database;
mod lease;
mod link;
mod rows;
mod schema;
mod store;
mod target;

pub use database::{AdminToken, Claim, Database};
pub use schema::FORMAT_VERSION;
pub use store::PostgresStore;

/// Why the database cannot be used. It never shows a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL is faulty.
    #[error("the database's URL {0}")]
    Url(String),
    /// No connection could be made, so nothing was sent.
    #[error("the database cannot be reached: {0}")]
    Unreachable(String),
    /// The database has answered with an error.
    #[error("the database refused: {0}")]
    Refused(String),
    /// A call got no answer, and may have had its effect.
    #[error("the database did not answer: {0}")]
    Lost(String),
    /// A later release has been using the database.
    #[error("the database has format version {0}, and this build reads up to {FORMAT_VERSION}: use a newer build")]
    Newer(i32),
    /// Something is wrong with the queue's name.
    #[error("{0}")]
    Queue(String),
}
