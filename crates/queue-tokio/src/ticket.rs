//! The receipt for a message.

use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::driver::{Driver, End, Mailbox};
use crate::reply::Produced;
use crate::{
    Admission, DropReason, Error, Failure, ItemId, Message, Outcome, ReplyId, RunResult, Shareable, StoreError, Update,
};

/// Says at once where a message stands, and gives its outcome when awaited. Dropping it cancels nothing.
#[derive(Debug)]
pub struct Ticket<P = (), R = String, E = Error> {
    item: ItemId,
    admission: Admission,
    has_store: bool,
    mailbox: Arc<Mailbox>,
    types: PhantomData<fn(P, R, E)>,
}

impl<P: Shareable, R, E> Ticket<P, R, E> {
    pub(crate) fn submit(driver: &Arc<Driver<P>>, message: Message<P>) -> Self {
        let mailbox = Arc::new(Mailbox::default());
        let (item, admission) = driver.submit(message, Some(mailbox.clone()));
        Self { item, admission, has_store: driver.has_store, mailbox, types: PhantomData }
    }
}

impl<P, R, E> Ticket<P, R, E> {
    /// The queue's number for the message.
    pub fn item(&self) -> ItemId {
        self.item
    }

    /// Where the message stood right after it arrived.
    ///
    /// It is [`Admission::Checking`] while a store is asked for an id that memory had no room for.
    /// After [`stored`](Self::stored) it never is.
    pub fn admission(&self) -> Admission {
        match self.admission {
            Admission::Checking => self.mailbox.read(|news| news.rare.as_ref()?.admission).unwrap_or(self.admission),
            known => known,
        }
    }

    /// The next change since the admission, or `None` once only the outcome is left. Dropping the future loses none.
    pub async fn update(&mut self) -> Option<Update> {
        poll_fn(|cx| {
            self.mailbox.poll(cx, |news| match news.rare.as_mut().filter(|rare| !rare.updates.is_empty()) {
                Some(rare) => Some(Some(rare.updates.remove(0))),
                None => news.end.is_some().then_some(None),
            })
        })
        .await
    }

    /// Waits until the chat platform may be told that the message has arrived: it is stored, or it was refused for good
    /// and its sender gets a notice.
    ///
    /// It fails only if the platform should deliver the message again: the store failed, or the queue is closing.
    pub async fn receipt(&mut self) -> Result<Admission, StoreError> {
        let stored = self.stored().await;
        match self.admission() {
            Admission::Refused(DropReason::Store | DropReason::Shutdown | DropReason::Duplicate { .. }) => stored?,
            Admission::Refused(_) => {}
            _ => stored?,
        }
        Ok(self.admission())
    }

    /// Waits until the message, or the first with its id, would survive a crash.
    ///
    /// It fails, with the cause, for a message that was refused. Unless the error says that it
    /// [may be stored](StoreError::may_be_stored), that message will never run. With no store it does not wait.
    pub async fn stored(&mut self) -> Result<(), StoreError> {
        let receipt = if self.has_store { self.mailbox.receipt().await } else { Ok(()) };
        match (self.admission(), receipt) {
            (Admission::Refused(DropReason::Duplicate { .. } | DropReason::Store), Err(Some(cause))) => Err(cause),
            (Admission::Refused(DropReason::Store), _) => Err(StoreError::new("the store's disk is nearly full")),
            (Admission::Refused(reason), _) if !matches!(reason, DropReason::Duplicate { .. }) => {
                Err(StoreError::new(reason))
            }
            (_, receipt) => receipt.map_err(|cause| cause.unwrap_or_else(|| StoreError::new(DropReason::Store))),
        }
    }
}

impl<P, R, E> Future for Ticket<P, R, E> {
    type Output = Done<P, R, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.mailbox.poll(cx, |news| news.end.clone()).map(Done::new)
    }
}

/// How a message ended.
#[derive(Debug)]
pub struct Done<P = (), R = String, E = Error> {
    end: End,
    types: PhantomData<fn(P, R, E)>,
}

impl<P, R, E> Done<P, R, E> {
    pub(crate) fn new(end: End) -> Self {
        Self { end, types: PhantomData }
    }
}

impl<P: Shareable, R: Shareable, E: Shareable> Done<P, R, E> {
    /// The outcome.
    pub fn outcome(&self) -> &Outcome {
        &self.end.outcome
    }

    /// The answer, if its run completed. Messages that shared a run share it.
    pub fn answer(&self) -> Option<&R> {
        let is_complete = matches!(self.outcome(), Outcome::Ran { result: RunResult::Completed, .. });
        self.produced().filter(|_| is_complete)?.result.as_ref().ok()
    }

    /// The error or panic, if its run failed.
    pub fn failure(&self) -> Option<&Failure<E>> {
        self.produced()?.result.as_ref().err()
    }

    /// What a worker has given beside its answer.
    pub fn data(&self) -> Option<&str> {
        self.produced()?.data.as_deref()
    }

    /// The reply that tells its sender of this, if there is one.
    pub fn reply(&self) -> Option<ReplyId> {
        self.end.reply
    }

    /// The message itself, if it was dropped or refused. What a shutdown drops is handed to its caller instead.
    pub fn into_message(self) -> Option<Arc<Message<P>>> {
        self.end.output?.downcast().ok()
    }

    fn produced(&self) -> Option<&Produced<R, E>> {
        Produced::of(self.end.output.as_ref())
    }
}

impl<P, R, E> Clone for Done<P, R, E> {
    fn clone(&self) -> Self {
        Self::new(self.end.clone())
    }
}
