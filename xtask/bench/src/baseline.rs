//! What a good engineer writes by hand: a task and a channel per busy session, and a semaphore for the cap.
//!
//! It is equipped as the queue is: an outcome and the wait for each message, a cancellation token for each
//! run, panics caught, callbacks chosen at run time, and nothing kept for an idle session.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{Semaphore, oneshot};
use tokio_util::sync::CancellationToken;

pub(crate) type Agent<M, A> = Box<dyn Fn(M, CancellationToken) -> BoxFuture<'static, A> + Send + Sync>;
pub(crate) type Deliver<A> = Box<dyn for<'a> Fn(&'a str, &'a A) -> BoxFuture<'a, ()> + Send + Sync>;

/// The answer, and how long its message waited.
type Outcome<A> = std::thread::Result<(A, Duration)>;
type Waiting<M, A> = (M, Instant, oneshot::Sender<Outcome<A>>);

/// The hand-written queue, for messages `M` and answers `A`.
pub struct Baseline<M, A> {
    agent: Agent<M, A>,
    deliver: Option<Deliver<A>>,
    pub(crate) slots: Semaphore,
    inboxes: Mutex<HashMap<String, UnboundedSender<Waiting<M, A>>>>,
}

impl<M: Send, A: Send + Sync> Baseline<M, A> {
    pub(crate) fn new(slots: usize, agent: Agent<M, A>, deliver: Option<Deliver<A>>) -> Self {
        Self { agent, deliver, slots: Semaphore::new(slots), inboxes: Mutex::default() }
    }

    pub(crate) fn send(&'static self, session: &str, message: M) -> oneshot::Receiver<Outcome<A>> {
        let (outcome, ticket) = oneshot::channel();
        let waiting = (message, Instant::now(), outcome);
        let mut inboxes = self.inboxes.lock().expect("nothing panics under it");
        match inboxes.get(session) {
            Some(inbox) => drop(inbox.send(waiting)),
            None => {
                let (inbox, line) = unbounded_channel();
                drop(inbox.send(waiting));
                inboxes.insert(session.to_owned(), inbox);
                tokio::spawn(self.serve(session.to_owned(), line));
            }
        }
        ticket
    }

    async fn serve(&self, session: String, mut line: UnboundedReceiver<Waiting<M, A>>) {
        while let Some((message, sent, outcome)) = line.try_recv().ok().or_else(|| self.last_look(&session, &mut line))
        {
            let slot = self.slots.acquire().await;
            let waited = sent.elapsed();
            let token = CancellationToken::new();
            let ended = AssertUnwindSafe((self.agent)(message, token.clone())).catch_unwind().await;
            drop(slot);
            if let (Some(deliver), Ok(answer)) = (&self.deliver, ended.as_ref().map_err(drop)) {
                drop(AssertUnwindSafe(deliver(&session, answer)).catch_unwind().await);
            }
            drop(outcome.send(ended.map(|answer| (answer, waited))));
        }
    }

    /// Under the senders' lock, so that nothing arrives between the look and the session's removal.
    fn last_look(&self, session: &str, line: &mut UnboundedReceiver<Waiting<M, A>>) -> Option<Waiting<M, A>> {
        let mut inboxes = self.inboxes.lock().expect("nothing panics under it");
        line.try_recv().inspect_err(|_| drop(inboxes.remove(session))).ok()
    }
}
