//! The machine's state. Each concern is a type that owns its part, and keeps its own rules about it.
//!
//! What all of them need is the [`Context`]: the time, the timers, the actions so far, and the account of what is
//! stored and whose room it takes. Rules that span several concerns are in `machine`.

mod context;
mod deferred;
mod entry;
mod history;
mod holds;
mod interrupted;
mod journal;
mod lanes;
mod line;
mod lingering;
mod memos;
mod outbox;
mod readiness;
mod resets;
mod room;
mod runs;
mod sequence;
mod sessions;
mod timers;
mod unchecked;
mod workers;

pub(crate) use context::Context;
pub(crate) use deferred::Deferred;
pub(crate) use entry::{Earlier, Entry, EntryData};
pub(crate) use history::History;
pub(crate) use holds::Holds;
pub(crate) use interrupted::Interrupted;
pub(crate) use journal::{Gated, Unstored};
pub(crate) use lanes::{Class, Lanes, Place, Slot, Use, Wanted};
pub(crate) use line::Line;
pub(crate) use lingering::{Lingerer, Lingering};
pub(crate) use memos::Memos;
pub(crate) use outbox::{Due, Notices, Outbox, Sender};
pub(crate) use readiness::{Readiness, Window};
pub(crate) use resets::Resets;
pub(crate) use room::{Room, Usage};
pub(crate) use runs::{OpenQuestion, Run, Runs};
pub(crate) use sessions::{SessionKey, Sessions};
pub(crate) use timers::Timer;
pub(crate) use unchecked::Unchecked;
pub(crate) use workers::{Lease, Workers};

/// A map whose keys strangers choose, so it has a random seed.
type NameMap<V> = hashbrown::HashMap<crate::Name, V, ahash::RandomState>;

/// How many turns background work lets go first before it takes its own.
const PATIENCE: u8 = 8;

/// Below this many slots, a container is not worth shrinking.
const SPARE_CAPACITY: usize = 512;

/// Whether a container has so much room left over from a burst that it should give some back.
fn is_oversized(len: usize, capacity: usize) -> bool {
    capacity > SPARE_CAPACITY && len < capacity / 8
}
