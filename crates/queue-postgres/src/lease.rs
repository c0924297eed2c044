//! Keeps the lease, and ends the queue before the lease does.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use queue_tokio::StoreError;
use queue_tokio::store::Halt;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_postgres::types::Type;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::link::{Background, Link};
use crate::rows::Head;

/// A standby takes over once it has seen no renewal for this long, on its own monotonic clock.
pub(crate) const LEASE: Duration = Duration::from_secs(3);

/// The leader gives up this long before the lease ends, so that its runs are gone before another starts any.
const MARGIN: Duration = Duration::from_millis(500);

const RENEWAL_PERIOD: Duration = Duration::from_millis(300);

/// Short enough that a dead connection leaves time for a new one.
const RENEWAL_LIMIT: Duration = Duration::from_secs(1);

const HELD_UP: &str = "this process was held up";

const ROLLED_BACK: &str = "the database has gone back in time, as after a failover to a replica that was behind: \
                           what it has lost is lost to the queue too";

pub(crate) fn log_rollback() {
    tracing::error!(name: "store.rolled_back", target: "queue", { hint = ROLLED_BACK }, "store.rolled_back");
}

/// Dropping it hands the lease back.
pub(crate) struct Lease {
    pub(crate) state: Arc<State>,
    background: Background,
    renewals: AbortOnDropHandle<()>,
}

pub(crate) struct State {
    link: Link,
    queue: i32,
    epoch: i64,
    term: i64,
    pub(crate) lost: CancellationToken,
    end: Mutex<End>,
}

/// When the leader gives up, why, and whom to tell.
struct End {
    at: Instant,
    cause: StoreError,
    halt: Option<Halt>,
}

fn overdue(trouble: impl Display) -> StoreError {
    StoreError::new(format!("the lease could not be renewed in time: {trouble}"))
}

impl Lease {
    /// `asked` is a time before the database gave it.
    pub(crate) fn keep(background: Background, link: Link, head: Head, asked: Instant) -> Self {
        let Head { queue, epoch, known: term, .. } = head;
        let end = Mutex::new(End { at: asked + LEASE - MARGIN, cause: overdue(HELD_UP), halt: None });
        let state = Arc::new(State { link, queue, epoch, term, lost: CancellationToken::new(), end });
        let renewals = AbortOnDropHandle::new(background.runtime.spawn(state.clone().renew_until_lost()));
        Self { state, background, renewals }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.renewals.abort();
        let state = self.state.clone();
        // If this fails, the lease only ends later.
        let _ =
            self.background.block_on(async move { timeout_at(Instant::now() + RENEWAL_LIMIT, state.update(0)).await });
    }
}

impl State {
    /// Why it was lost, if it was.
    pub(crate) fn cause(&self) -> Option<StoreError> {
        self.lost.is_cancelled().then(|| self.end.lock().cause.clone())
    }

    pub(crate) fn watch(&self, halt: Halt) {
        let mut end = self.end.lock();
        halt.at(end.at, end.cause.clone());
        end.halt = Some(halt);
    }

    /// An end that has come is final.
    fn end_at(&self, at: Instant, cause: StoreError) {
        let mut end = self.end.lock();
        if Instant::now() < end.at {
            (end.at, end.cause) = (at, cause);
        }
        if Instant::now() >= end.at {
            self.lost.cancel();
        }
        end.halt.iter().for_each(|halt| halt.at(end.at, end.cause.clone()));
    }

    /// The database has refused this leader. Finds out why, and ends the queue.
    pub(crate) async fn refused(&self) -> StoreError {
        let sql = "SELECT epoch > $2 FROM agent_queue.leases WHERE queue = $1";
        let found = self.link.query(RENEWAL_LIMIT, sql, &[(&self.queue, Type::INT4), (&self.epoch, Type::INT8)]).await;
        let is_rolled_back = found.is_ok_and(|found| found.first().is_none_or(|is_later| !is_later.get::<_, bool>(0)));
        if is_rolled_back {
            log_rollback();
        }
        let cause = StoreError::new(if is_rolled_back { ROLLED_BACK } else { "another process has taken the lead" });
        self.end_at(Instant::now(), cause.clone());
        cause
    }

    /// Renews the lease, or with a `new_term` of 0 releases it. Returns whether it was still this leader's.
    async fn update(&self, new_term: i64) -> Result<bool, crate::Error> {
        // It does not wait for the disk, whose stalls would otherwise cost the lead.
        let sql = "UPDATE agent_queue.leases SET ends = clock_timestamp(), term = $3 WHERE queue = $1 AND term = $2 \
                   RETURNING set_config('synchronous_commit', 'off', true)";
        let params = [(&self.queue as _, Type::INT4), (&self.term as _, Type::INT8), (&new_term as _, Type::INT8)];
        Ok(!self.link.query(RENEWAL_LIMIT, sql, &params).await?.is_empty())
    }

    async fn renew_until_lost(self: Arc<Self>) {
        while !self.lost.is_cancelled() {
            let give_up = self.end.lock().at;
            let renewal = async {
                sleep(RENEWAL_PERIOD).await;
                (Instant::now(), self.update(self.term).await)
            };
            match timeout_at(give_up, renewal).await {
                Ok((asked, Ok(true))) => self.end_at(asked + LEASE - MARGIN, overdue(HELD_UP)),
                Ok((_, Ok(false))) => _ = self.refused().await,
                Ok((_, Err(error))) => self.end_at(give_up, overdue(error)),
                Err(_) => self.end_at(give_up, overdue(HELD_UP)),
            }
        }
    }
}
