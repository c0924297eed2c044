//! The test suite that every [`Store`] must pass. `queue-sqlite` and `queue-postgres` run it, and so can yours:
//!
//! ```
//! use std::collections::HashMap;
//!
//! use queue_store_tests::MemoryStore;
//!
//! let mut stores: HashMap<String, MemoryStore> = HashMap::new();
//! queue_store_tests::check(|name| stores.entry(name.to_owned()).or_default().clone());
//! ```
//!
//! It cannot cut the power, so whether a commit would survive that is for you to test.

mod memory;
mod queue;
mod rows;

pub use memory::MemoryStore;
use queue_tokio::Store;

/// Runs every check, and panics at the first that fails. Call it outside a tokio runtime.
///
/// `open` gives the store with that name: an empty one the first time, and later the same one again, as after a
/// restart. The last one has been dropped by then. A name has only lower-case letters.
pub fn check<S: Store>(mut open: impl FnMut(&str) -> S) {
    rows::follows_the_model(&mut || open("model"));
    rows::keeps_hard_rows(&mut || open("hard"));
    queue::outlasts_a_restart(&mut || open("restart"));
    queue::tells_ids_that_memory_lacks(&mut || open("ids"));
}
