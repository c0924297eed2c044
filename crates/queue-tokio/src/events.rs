//! The stream of what happens, for typing indicators, readouts and dashboards.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::{Stream, StreamExt};
use queue_core::{Name, Notice, Time};
use tokio_stream::wrappers::BroadcastStream;
use tokio_stream::wrappers::errors::BroadcastStreamRecvError;

/// An observer may fall this far behind before it misses something.
pub(crate) const BACKLOG: usize = 4096;

/// One thing that happened, with when and to whom.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Observation {
    /// When, on the clock of [`Status::now`](crate::Status::now).
    pub at: Time,
    /// The session, unless it concerns a task that has none.
    pub session: Option<Name>,
    /// The owner of the message, task or run.
    pub owner: Option<Name>,
    /// What happened.
    pub notice: Notice,
}

/// The observer was too slow, and this many observations are gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("missed {0} events")]
pub struct Missed(pub u64);

/// Made by [`Queue::events`](crate::Queue::events). It is a [`Stream`], and never slows the queue.
#[derive(Debug)]
pub struct Events(pub(crate) BroadcastStream<Observation>);

impl Events {
    /// The next observation, or `None` once the queue has closed. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<Result<Observation, Missed>> {
        StreamExt::next(self).await
    }
}

impl Stream for Events {
    type Item = Result<Observation, Missed>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(cx).map_err(|BroadcastStreamRecvError::Lagged(count)| Missed(count))
    }
}
