//! Where the queue leaves news for one ticket.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use queue_core::{Admission, Outcome, Output, ReplyId, Update};

use crate::StoreError;

/// What the core carries with each message or task. What a store restores has no ticket.
pub type Tag = Option<Arc<Mailbox>>;

/// How a message or task ended.
#[derive(Clone, Debug)]
pub(crate) struct End {
    pub(crate) outcome: Outcome,
    /// What its run gave, or the message itself if that is handed back.
    pub(crate) output: Option<Output>,
    pub(crate) reply: Option<ReplyId>,
}

/// Where one ticket's news is left.
#[derive(Debug, Default)]
pub struct Mailbox(Mutex<News>);

#[derive(Debug, Default)]
pub(crate) struct News {
    pub(crate) end: Option<End>,
    pub(crate) is_stored: bool,
    pub(crate) rare: Option<Box<RareNews>>,
    waker: Option<Waker>,
}

/// What most tickets never hear.
#[derive(Debug, Default)]
pub(crate) struct RareNews {
    /// For one that was being checked.
    pub(crate) admission: Option<Admission>,
    pub(crate) updates: Vec<Update>,
    /// It is not known to be stored, and this is what was wrong with the store, if anything.
    pub(crate) not_stored: Option<Option<StoreError>>,
}

impl Mailbox {
    /// These two are called under the queue's lock, which keeps them in order. They give the waker for after it.
    pub(super) fn put_receipt(&self, receipt: Result<(), Option<StoreError>>) -> Option<Waker> {
        let mut news = self.0.lock();
        match receipt {
            Ok(()) => news.is_stored = true,
            Err(cause) => news.rare.get_or_insert_default().not_stored = Some(cause),
        }
        news.waker.take()
    }

    pub(super) fn put_update(&self, update: Update) -> Option<Waker> {
        let mut news = self.0.lock();
        let rare = news.rare.get_or_insert_default();
        match update {
            Update::Admitted(admission) => rare.admission = Some(admission),
            update => rare.updates.push(update),
        }
        news.waker.take()
    }

    /// An interrupted message that is retried ends again. Its ticket keeps the first outcome.
    pub(super) fn put_end(self: Arc<Self>, end: &End) {
        if Arc::strong_count(&self) == 1 {
            return;
        }
        let mut news = self.0.lock();
        news.end.get_or_insert_with(|| end.clone());
        let waker = news.waker.take();
        drop(news);
        waker.into_iter().for_each(Waker::wake);
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&News) -> T) -> T {
        read(&self.0.lock())
    }

    pub(crate) fn poll<T>(&self, cx: &Context<'_>, read: impl FnOnce(&mut News) -> Option<T>) -> Poll<T> {
        let mut news = self.0.lock();
        let found = read(&mut news);
        if found.is_none() {
            news.waker = Some(cx.waker().clone());
        }
        found.map_or(Poll::Pending, Poll::Ready)
    }

    /// Waits for the store's word.
    pub(crate) async fn receipt(&self) -> Result<(), Option<StoreError>> {
        let read = |news: &mut News| match news.rare.as_ref().and_then(|rare| rare.not_stored.clone()) {
            Some(cause) => Some(Err(cause)),
            None => news.is_stored.then_some(Ok(())),
        };
        std::future::poll_fn(|cx| self.poll(cx, read)).await
    }
}
