//! A value behind a mutex, whose changes can be waited for.

use std::sync::OnceLock;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

#[derive(Debug)]
pub(crate) struct Watched<T> {
    value: Mutex<T>,
    /// Made by the first to wait, since most values are never waited for.
    changed: OnceLock<Box<Notify>>,
}

impl<T> Watched<T> {
    pub(super) fn new(value: T) -> Self {
        Self { value: Mutex::new(value), changed: OnceLock::new() }
    }

    /// A change that is made through this wakes nobody until [`notify`](Self::notify).
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.value.lock()
    }

    pub(super) fn notify(&self) {
        if let Some(changed) = self.changed.get() {
            changed.notify_waiters();
        }
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut T)) {
        change(&mut self.lock());
        self.notify();
    }

    pub(crate) async fn wait_for<R>(&self, mut read: impl FnMut(&mut T) -> Option<R>) -> R {
        self.wait_until(|| read(&mut self.lock())).await
    }

    /// Tries `read` now, and again after each change.
    pub(crate) async fn wait_until<R>(&self, mut read: impl FnMut() -> Option<R>) -> R {
        loop {
            let changed = self.changed.get_or_init(Box::default).notified();
            match read() {
                Some(value) => return value,
                None => changed.await,
            }
        }
    }
}
