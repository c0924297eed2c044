//! Keeps the number of connections within its limit, at the cost of the idle ones.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

/// Workers', bridges' and the admin's connections go last, and otherwise the one that has been idle for longest first.
type Rank = (bool, u64);

#[derive(Default)]
pub(super) struct Seats {
    idle: Mutex<Idle>,
    pub(super) taken: TaskTracker,
}

#[derive(Default)]
struct Idle {
    by_rank: BTreeMap<Rank, CancellationToken>,
    last: u64,
}

/// One connection's place.
pub(super) struct Seat {
    all: Arc<Seats>,
    pub(super) evicted: CancellationToken,
    /// While it is idle.
    rank: Mutex<Option<Rank>>,
    is_favoured: AtomicBool,
    _taken: TaskTrackerToken,
}

/// While a clone of it lives, its connection has a request or is a WebSocket.
#[derive(Clone)]
pub(crate) struct InUse(Arc<IdleOnDrop>);

struct IdleOnDrop(Arc<Seat>);

impl Seats {
    pub(super) fn add(self: &Arc<Self>) -> Arc<Seat> {
        let seat = Seat {
            all: self.clone(),
            evicted: CancellationToken::new(),
            rank: Mutex::new(None),
            is_favoured: AtomicBool::new(false),
            _taken: self.taken.token(),
        };
        seat.set_idle(true);
        Arc::new(seat)
    }

    /// Closes one idle connection, and says whether there was one.
    pub(super) fn evict(&self) -> bool {
        self.idle.lock().by_rank.pop_first().inspect(|(_, evicted)| evicted.cancel()).is_some()
    }
}

impl Seat {
    pub(super) fn use_it(self: &Arc<Self>) -> InUse {
        self.set_idle(false);
        InUse(Arc::new(IdleOnDrop(self.clone())))
    }

    fn set_idle(&self, is_idle: bool) {
        let mut rank = self.rank.lock();
        let mut idle = self.all.idle.lock();
        if let Some(rank) = rank.take() {
            idle.by_rank.remove(&rank);
        }
        if is_idle {
            idle.last += 1;
            let new = (self.is_favoured.load(Ordering::Relaxed), idle.last);
            idle.by_rank.insert(*rank.insert(new), self.evicted.clone());
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.set_idle(false);
    }
}

impl InUse {
    pub(super) fn favour(&self) {
        (self.0).0.is_favoured.store(true, Ordering::Relaxed);
    }
}

impl Drop for IdleOnDrop {
    fn drop(&mut self) {
        self.0.set_idle(true);
    }
}
