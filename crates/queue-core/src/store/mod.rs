//! What a store keeps, and how it is told.
//!
//! Begin with [`Machine::restore`](crate::Machine::restore). From then on the machine gathers [`Changes`], and holds
//! back each action that must not happen before they are on disk. The host commits them, one batch at a time:
//!
//! 1. While [`Machine::commit_due`](crate::Machine::commit_due) says so, take a batch with
//!    [`Machine::begin_commit`](crate::Machine::begin_commit).
//! 2. Apply all of it or none.
//! 3. Report the result in [`Event::Committed`](crate::Event::Committed), which lets the held actions go.
//!
//! A batch says what each record is to be, not what to do to it, so it is safe to repeat. One that failed comes again
//! inside the next, less the new messages, which are refused.
//!
//! Between two commits, look up the [`Machine::ids_to_recall`](crate::Machine::ids_to_recall), if there are any.
//!
//! The types here are exhaustive on purpose: a store must not lose a new field unawares.

mod changes;
mod records;

pub use changes::{Changes, CommitDue, CommitResult, Forget, Log, Logged, Recall, Write};
pub(crate) use records::Resolution;
pub use records::{
    Fact, FactKey, Held, Hold, Numbers, Paused, Period, Snapshot, Standing, StoredId, StoredQuestion, StoredRun,
};
