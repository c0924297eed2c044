//! What can be set on each adapter whose program holds conversations.

use std::time::Duration;

use crate::kit::{Approver, Program};

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub(crate) program: Program,
    pub(crate) approver: Approver,
    pub(crate) request_timeout: Duration,
}

impl Options {
    pub(crate) fn new(program: Program) -> Self {
        Self { program, approver: Approver::default(), request_timeout: Duration::from_secs(30) }
    }
}

/// For a type with the fields `options` and `pool`.
macro_rules! setters {
    () => {
        /// Sets the one owner who may approve. Default: the turn's owner, and nobody for a guest's turn.
        #[must_use]
        pub fn approver(mut self, owner: impl Into<queue_tokio::Name>) -> Self {
            self.options.approver = $crate::kit::Approver::named(owner);
            self
        }

        /// Sets how long the program has to answer a request. After that it is restarted. Default: 30 seconds.
        #[must_use]
        pub fn request_timeout(mut self, timeout: std::time::Duration) -> Self {
            self.options.request_timeout = timeout;
            self
        }

        /// Sets how long an unused session stays loaded. Its next turn loads it again. Default: 10 minutes.
        #[must_use]
        pub fn idle_timeout(mut self, timeout: std::time::Duration) -> Self {
            self.pool = self.pool.with_idle_timeout(timeout);
            self
        }

        /// Sets how many sessions may be loaded at once. If all of them have a turn, the next turn waits.
        #[must_use]
        pub fn max_loaded(mut self, sessions: std::num::NonZeroUsize) -> Self {
            self.pool = self.pool.with_max(sessions.get());
            self
        }
    };
}

pub(crate) use setters;
