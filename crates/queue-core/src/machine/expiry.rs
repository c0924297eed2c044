//! Drops messages that have waited too long.

use std::time::Duration;

use super::Machine;
use crate::state::{Entry, SessionKey, Timer};
use crate::{DropReason, Time};

fn expiry<P, T>(entry: &Entry<P, T>, configured: Option<Duration>) -> Option<Time> {
    Some(entry.standing.since + entry.message()?.expiry().or(configured)?)
}

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn watch_expiry(&mut self, key: SessionKey, entry: &Entry<P, T>) {
        if let Some(at) = expiry(entry, self.settings().expire_after) {
            self.set_expiry(key, Some(self.sessions[key].expiry.map_or(at, |earlier| earlier.min(at))));
        }
    }

    pub(super) fn expire(&mut self, key: SessionKey) {
        let now = self.cx.now;
        let configured = self.settings().expire_after;
        let next = |queue: &Self| queue.sessions[key].line.iter().filter_map(|entry| expiry(entry, configured)).min();
        if next(self).is_some_and(|at| at <= now) {
            self.drop_waiting(key, DropReason::Expired, |entry| expiry(entry, configured).is_some_and(|at| at <= now));
        }
        self.set_expiry(key, next(self));
    }

    pub(super) fn set_expiry(&mut self, key: SessionKey, at: Option<Time>) {
        self.cx.timers.reset(&mut self.sessions.change_unmarked(key).expiry, at, Timer::Expiry(key));
    }
}
