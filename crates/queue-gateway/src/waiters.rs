//! Calls that wait for a message's outcome.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use queue_tokio::{Done, DropReason, Message, Name, Outcome};
use tokio::sync::watch;

use crate::api::run_id;

/// A session and a `runId`.
type Key = (Name, Name);

#[derive(Default)]
pub(crate) struct Waiters {
    by_message: Mutex<HashMap<Key, watch::Sender<Option<Done>>>>,
    /// So that an outcome costs nothing while nobody waits.
    count: AtomicUsize,
}

/// Hears of one message's end.
pub(crate) struct Waiter<'a> {
    all: &'a Waiters,
    key: Key,
    end: Option<watch::Receiver<Option<Done>>>,
}

impl Waiters {
    pub(crate) fn tell(&self, message: &Message, done: &Done) {
        // A duplicate has the id of its original, whose outcome is the one that counts.
        let is_duplicate = matches!(done.outcome(), Outcome::Dropped(DropReason::Duplicate { .. }));
        if is_duplicate || self.count.load(Ordering::SeqCst) == 0 {
            return;
        }
        let key = (message.session().into(), run_id(message.id(), message.item()));
        if let Some(waiters) = self.by_message.lock().get(&key) {
            waiters.send_replace(Some(done.clone()));
        }
    }

    pub(crate) fn add(&self, session: Name, id: Name) -> Waiter<'_> {
        self.count.fetch_add(1, Ordering::SeqCst);
        let key = (session, id);
        let end = self.by_message.lock().entry(key.clone()).or_default().subscribe();
        Waiter { all: self, key, end: Some(end) }
    }
}

impl Waiter<'_> {
    /// The first end since the waiter was made.
    pub(crate) async fn end(&mut self) -> Done {
        let end = self.end.as_mut().expect("it is taken only on drop");
        end.changed().await.expect("the sender stays while it has a receiver");
        end.borrow().clone().expect("it has just been set")
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut by_message = self.all.by_message.lock();
        // Under the lock, so that the last of several waiters sees that it is the last.
        self.end = None;
        if by_message.get(&self.key).is_some_and(watch::Sender::is_closed) {
            by_message.remove(&self.key);
        }
        self.all.count.fetch_sub(1, Ordering::SeqCst);
    }
}
