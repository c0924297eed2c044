//! Runs the host's code: its agent, its tasks and its callbacks. No panic of theirs gets further than here.

pub(crate) mod hook;
mod runs;
mod stream;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{Either, select};
use parking_lot::Mutex;
use queue_core::{Event, Retry};
use tokio_util::sync::DropGuard;

use self::hook::Hook;
use crate::driver::{Control, Driver, End, Host};
use crate::store::codec::AnswerCodec;
use crate::{Batch, Done, ItemId, Message, Name, Recovery, Reply, RunId, Shareable, StreamMode, Streamed, Turn};

const TIME_TO_CLOSE: Duration = Duration::from_secs(10);

/// If a delivery failed: when to try again, and why.
type Setback = Option<(Retry, String)>;

pub(crate) struct Hooks<P, R, E> {
    pub(crate) deliver: Option<Hook<Reply<P, R, E>, Setback>>,
    pub(crate) stream: Option<(StreamMode, Hook<Streamed<P>, bool>)>,
    pub(crate) withdraw: Option<Hook<Streamed<P>, bool>>,
    pub(crate) forget: Vec<Hook<Name, bool>>,
    pub(crate) close: Option<Hook<(), bool>>,
    pub(crate) recover: Option<Hook<Arc<Message<P>>, Recovery>>,
    pub(crate) posted: Option<Posted<P, R, E>>,
    pub(crate) delta: Option<Delta<P>>,
    pub(crate) ended: Option<Ended<P, R, E>>,
}

type Posted<P, R, E> = Box<dyn Fn(Reply<P, R, E>) + Send + Sync>;
type Delta<P> = Box<dyn Fn(RunId, &Batch<P>, &str) + Send + Sync>;
type Ended<P, R, E> = Box<dyn Fn(&Message<P>, &Done<P, R, E>) + Send + Sync>;

impl<P, R, E> Default for Hooks<P, R, E> {
    fn default() -> Self {
        Self {
            deliver: None,
            stream: None,
            withdraw: None,
            forget: Vec::new(),
            close: None,
            recover: None,
            posted: None,
            delta: None,
            ended: None,
        }
    }
}

pub(crate) struct Runner<A, P, R, E> {
    agent: A,
    hooks: Hooks<P, R, E>,
    answers: Option<AnswerCodec<R>>,
    /// The first messages of turns that are being tried again, and whose earlier stream could not be withdrawn.
    already_shown: Mutex<BTreeSet<ItemId>>,
}

impl<A: Shareable, P: Shareable, R: Shareable, E: Shareable> Runner<A, P, R, E> {
    pub(crate) fn new(agent: A, hooks: Hooks<P, R, E>, answers: Option<AnswerCodec<R>>) -> Self {
        Self { agent, hooks, answers, already_shown: Mutex::default() }
    }

    /// Has the host's callback decide about what a restart interrupted, and then lets work start.
    pub(crate) fn recover(self: Arc<Self>, driver: &Arc<Driver<P>>) {
        if !driver.read(|machine| machine.awaits_recovery()) {
            return;
        }
        let driver = driver.clone();
        driver.runtime.clone().spawn(async move {
            let Some(decide) = &self.hooks.recover else { return };
            let mut decisions = Vec::new();
            for message in driver.read(|machine| machine.interrupted().cloned().collect::<Vec<_>>()) {
                decisions.push((message.item(), decide(message).await));
            }
            driver.send(Event::Recovered(decisions));
        });
    }

    /// One attempt to deliver a reply.
    async fn attempt(self: Arc<Self>, driver: Arc<Driver<P>>, reply: Arc<queue_core::Reply<P>>, number: u32) {
        let Some(deliver) = &self.hooks.deliver else { return };
        let mut call = pin!(async {
            let reply = Reply::<P, R, E>::new(reply.clone(), number, None);
            reply.stream_finished().await;
            deliver(reply).await
        });
        // Only one that has to wait can take too long.
        let failure = match call.as_mut().now_or_never() {
            Some(failure) => failure,
            None => match select(driver.watch_attempt(reply.id, number), call).await {
                Either::Left(_dropped) => return,
                Either::Right((failure, _)) => failure,
            },
        };
        driver.report_attempt(&reply, number, failure);
    }
}

impl<A, Fut, P: Shareable, R: Shareable, E: Shareable + Display> Host<P> for Runner<A, P, R, E>
where
    A: Fn(Turn<P>) -> Fut + Shareable,
    Fut: Future<Output = Result<R, E>> + Send + 'static,
{
    fn start(self: Arc<Self>, driver: &Arc<Driver<P>>, run: Arc<Control<P>>) {
        driver.runtime.spawn(self.run_while_given(driver.clone(), run));
    }

    fn deliver(self: Arc<Self>, driver: &Arc<Driver<P>>, reply: Arc<queue_core::Reply<P>>, attempt: u32) {
        driver.runtime.spawn(self.attempt(driver.clone(), reply, attempt));
    }

    fn forget(self: Arc<Self>, driver: &Arc<Driver<P>>, session: Name) {
        let told = driver.clone();
        driver.runtime.spawn(async move {
            for forget in &self.hooks.forget {
                forget(session.clone()).await;
            }
            told.send(Event::Forgotten(session));
        });
    }

    fn close(self: Arc<Self>, driver: &Arc<Driver<P>>, done: DropGuard) {
        if let Some(close) = &self.hooks.close {
            let closing = close(());
            driver.runtime.spawn(async move {
                let _done = done;
                tokio::time::timeout(TIME_TO_CLOSE, closing).await
            });
        }
    }

    fn stream(self: Arc<Self>, driver: &Arc<Driver<P>>, run: &Arc<Control<P>>, text: &str) {
        self.add_to_stream(driver, run, text);
    }

    fn is_streaming(&self) -> bool {
        self.hooks.stream.is_some() || self.hooks.delta.is_some()
    }

    fn posted(self: Arc<Self>, driver: &Arc<Driver<P>>, reply: Arc<queue_core::Reply<P>>) {
        let reply = Reply::new(reply, 0, None);
        let has_stream = reply.has_stream();
        let post = async move {
            reply.stream_finished().await;
            self.hooks.posted.iter().for_each(|posted| posted(reply.clone()));
        };
        if has_stream {
            driver.runtime.spawn(post);
        } else {
            post.now_or_never();
        }
    }

    fn ended(&self, message: &Message<P>, end: &End) {
        if self.hooks.stream.is_some() {
            self.already_shown.lock().remove(&message.item());
        }
        if let Some(ended) = &self.hooks.ended {
            ended(message, &Done::new(end.clone()));
        }
    }
}
