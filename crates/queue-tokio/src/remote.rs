//! For a server that has workers take the turns and bridges take the replies, as `queue-gateway` does.
//!
//! Start the queue with [`Builder::workers`](crate::Builder::workers) or [`Builder::bridges`](crate::Builder::bridges),
//! and call [`Queue::remote`].

use std::ops::Deref;
use std::sync::Arc;

use queue_core::{Asked, Body, Call, Event, Machine, TakeId};
pub use queue_core::{Connection, Ending, Leased, Origin, Reader, ReplyFilter, Retry, TakeReplies, TakeTurns};
use tokio::sync::oneshot;

use crate::driver::{Driver, Granted};
#[doc(hidden)]
pub use crate::driver::{Mailbox, Tag};
use crate::reply::Produced;
use crate::steer::is_steer;
use crate::{
    Aborted, Activity, Answer, Batch, CallError, Error, Failure, ItemId, Name, Question, Queue, Reply, ReplyId, Run,
    RunId, Shareable, StoreError, Turn,
};

/// The calls that serve workers and bridges. Their answers and errors are text.
#[derive(Debug)]
pub struct Remote<'a, P: Shareable = ()>(&'a Queue<P>);

/// A turn that a worker holds.
#[derive(Clone, Debug)]
pub struct WorkerTurn<P: Shareable = ()> {
    turn: Turn<P>,
    lease: Leased,
}

/// What a reply said, which a store keeps for as long as its message's id.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Said {
    /// An answer, or a command's result.
    pub text: Option<String>,
    /// Why the run failed.
    pub error: Option<String>,
    /// What a worker gave beside its answer.
    pub data: Option<Box<str>>,
}

impl<P: Shareable> Queue<P> {
    /// The calls that serve workers and bridges.
    pub fn remote(&self) -> Remote<'_, P> {
        Remote(self)
    }
}

/// A request that is withdrawn when it is dropped. What it was granted meanwhile goes back.
struct Request<'a, P: Shareable> {
    driver: &'a Arc<Driver<P>>,
    id: TakeId,
    granted: oneshot::Receiver<Granted<P>>,
    is_answered: bool,
}

impl<P: Shareable> Drop for Request<'_, P> {
    fn drop(&mut self) {
        if !self.is_answered {
            self.driver.withdraw(self.id);
            self.granted.close();
            self.granted.try_recv().into_iter().for_each(|granted| self.driver.take_back(granted));
        }
    }
}

impl<P: Shareable> Remote<'_, P> {
    async fn take(&self, event: impl FnOnce(TakeId) -> Event<P, Tag>) -> Option<Granted<P>> {
        let driver = self.0.driver();
        let (id, granted) = driver.take(event);
        let mut request = Request { driver, id, granted, is_answered: false };
        let granted = (&mut request.granted).await.ok();
        request.is_answered = true;
        granted
    }

    /// Waits for turns, once they are stored. There are none if the queue closes, or a request with the same key
    /// replaces this one. Dropping the future withdraws it.
    pub async fn take_turns(&self, request: TakeTurns) -> Vec<WorkerTurn<P>> {
        let Some(Granted::Turns(turns)) = self.take(|id| Event::TakeTurns(id, Box::new(request))).await else {
            return Vec::new();
        };
        let run = |control| Run { driver: self.0.driver().clone(), control };
        turns.into_iter().map(|(control, lease)| WorkerTurn { turn: Turn { run: run(control) }, lease }).collect()
    }

    /// An active turn, if `is_holder` says that its lease is the caller's. It is then attached to `connection`.
    /// `is_holder` runs under the queue's lock, as in [`read`](Self::read).
    pub fn turn(
        &self,
        run: RunId,
        connection: Connection,
        is_holder: impl FnOnce(&Leased) -> bool,
    ) -> Option<WorkerTurn<P>> {
        let driver = self.0.driver();
        let (control, lease) = driver.step(|step| {
            let lease = step.machine().lease(run).filter(|lease| is_holder(lease))?.clone();
            step.handle(Event::Attach(run, connection));
            Some((step.run(run)?, lease))
        })?;
        Some(WorkerTurn { turn: Turn { run: Run { driver: driver.clone(), control } }, lease })
    }

    /// Waits for replies. There are none if the queue closes. Dropping the future withdraws it.
    pub async fn take_replies(&self, request: TakeReplies) -> Vec<Reply<P>> {
        match self.take(|id| Event::TakeReplies(id, Box::new(request))).await {
            Some(Granted::Replies(all)) => {
                all.into_iter().map(|(reply, attempt)| Reply::new(reply, attempt, None)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// No commit begins during `calls`, so they share one. They must be quick, and must not call this again.
    pub fn together<T>(&self, calls: impl FnOnce() -> T) -> T {
        let _gathering = self.0.driver().gathering.read();
        calls()
    }

    /// A bridge has delivered a reply.
    pub fn delivered(&self, reply: ReplyId) -> Result<(), CallError> {
        self.0.driver().call(Event::Delivered(reply)).map(drop)
    }

    /// A bridge has failed to deliver a reply: at that attempt, or with `None` at the one that is under way.
    pub fn not_delivered(
        &self,
        reply: ReplyId,
        attempt: Option<u32>,
        retry: Retry,
        cause: &str,
    ) -> Result<(), CallError> {
        self.0.driver().call(Event::NotDelivered { reply, attempt, retry, cause: cause.into() }).map(drop)
    }

    /// A client has received a reply by another way than a bridge. `key` is the idempotency key of its call.
    pub fn mark_read(&self, reply: ReplyId, reader: Reader, key: Option<Name>) {
        self.0.driver().send(Event::Read { reply, reader, key });
    }

    /// The bridge that holds that attempt is on `connection`. It fails if the attempt has ended.
    pub fn attach_reply(&self, reply: ReplyId, attempt: u32, connection: Connection) -> Result<(), CallError> {
        self.0.driver().call(Event::AttachReply { reply, attempt, connection }).map(drop)
    }

    /// A bridge has closed its connection on purpose, so the replies that it holds are offered again at once.
    pub fn bridge_closed(&self, connection: Connection) {
        self.0.driver().send(Event::BridgeClosed(connection));
    }

    /// A worker's or bridge's connection has closed.
    pub fn disconnected(&self, connection: Connection) {
        self.0.driver().send(Event::Disconnected(connection));
    }

    /// What a reply said, whether or not it has been acknowledged, unless it has been forgotten.
    pub async fn said(&self, id: ReplyId) -> Result<Option<Said>, StoreError> {
        let kept = self.read(|machine| machine.reply(id).map(|(reply, _)| reply.clone()));
        let found = match kept {
            Some(reply) => Some((reply.body.clone(), reply.output.clone())),
            None if !self.0.driver().has_store => None,
            None => {
                let find = move |opened: &mut crate::driver::Opened<P>| {
                    opened.store.find_answer(id.get())?.map(|body| opened.codec.decode_answer(&body)).transpose()
                };
                self.0.read_store(find).await?
            }
        };
        Ok(found.map(|(body, output)| match (body, Produced::<String, Error>::of(output.as_ref())) {
            (_, Some(Produced { result: Ok(text), data, .. })) => {
                Said { text: Some(text.clone()), data: data.clone(), error: None }
            }
            (_, Some(Produced { result: Err(failure), .. })) => {
                Said { error: Some(failure.to_string()), ..Said::default() }
            }
            (Body::Command { text, .. }, None) => Said { text: Some(text.into()), ..Said::default() },
            (_, None) => Said::default(),
        }))
    }

    /// Stores text of the server's own beside the queue, or with `None` deletes it.
    /// [`Builder::kept`](crate::Builder::kept) has it at the next start.
    pub fn keep(&self, name: &str, text: Option<&str>) {
        self.0.driver().send(Event::Keep(name.into(), text.map(Into::into)));
    }

    /// Goes on taking messages, for the next process to run, and starts nothing but children.
    pub fn hand_over(&self) {
        self.0.driver().send(Event::HandOver);
    }

    /// Waits until the queue has closed. Unlike [`Queue::closed`], it takes nothing that is handed back.
    pub fn closed(&self) -> impl Future<Output = ()> + Send + use<P> {
        let driver = self.0.driver().clone();
        async move { driver.closed().await }
    }

    /// Asks the core a question that has no call of its own. `question` runs under the queue's lock, so it must be
    /// quick, and must not call the queue.
    pub fn read<T>(&self, question: impl FnOnce(&Machine<P, Tag>) -> T) -> T {
        self.0.driver().step(|step| question(step.machine()))
    }

    /// A reply that [`read`](Self::read) has found.
    pub fn reply(found: (&Arc<queue_core::Reply<P>>, &queue_core::Delivery)) -> Reply<P> {
        Reply::kept(found)
    }
}

impl<P: Shareable> WorkerTurn<P> {
    /// Who holds it, and since when.
    pub fn lease(&self) -> &Leased {
        &self.lease
    }

    /// Says what the worker does from now on. It counts as progress.
    pub fn set_activity(&self, activity: Activity) {
        self.control.signals.lock().reported = activity;
        self.driver.count_guards(&self.control, activity, 0);
        if activity == Activity::Tool {
            self.end_piece();
        }
    }

    /// A seam that gives the same messages when it is asked again with the same key.
    pub async fn keyed_seam(&self, last: bool, key: &str) -> Result<Option<Batch<P>>, Aborted> {
        let run = self.id();
        let mut seam = Some(Event::KeyedSeam { run, last, key: key.into() });
        let look = || {
            self.driver.step(|step| {
                if !step.machine().has_unsent(run)
                    && let Some(seam) = seam.take()
                {
                    // What an earlier call took and nobody received comes again, under this key.
                    if step.machine().call(run, key).is_none() {
                        step.hand_back_unread(&self.control, |_, how| is_steer(how));
                    }
                    step.handle(seam);
                }
                let batch = match step.machine().call(run, key) {
                    _ if step.machine().has_unsent(run) => return None,
                    Some(Call::Seam(items)) => step.machine().batch(run, items),
                    _ => None,
                };
                Some(batch.inspect(|batch| step.mark_read(&self.control, batch)))
            })
        };
        let batch = self.unless_aborted(self.control.signals.wait_until(look)).await?;
        Ok(batch.inspect(|_| self.end_piece()))
    }

    /// [`Turn::say`], with more text that the queue only carries. With the same key, it is said once.
    pub async fn keyed_say(
        &self,
        text: Box<str>,
        data: Option<Box<str>>,
        key: Option<Name>,
    ) -> Result<ReplyId, CallError> {
        self.say_with(text, data, key).await
    }

    /// [`Turn::question`], which stays open if the future is dropped. With the same key, it goes on waiting.
    pub async fn keyed_question(
        &self,
        question: Question,
        key: Option<Name>,
    ) -> Result<(ReplyId, Option<Answer<P>>), CallError> {
        let id = self.open_question(question.clone(), key).await?;
        let answer = self.answer_to(id, &question).await.map_err(|Aborted(reason)| CallError::Aborted(reason))?;
        Ok((id, answer))
    }

    /// Ends the turn, with its answer or its error. With neither, it says nothing. With [`Ending::NotStarted`] it is
    /// handed back, at the cost of no attempt.
    pub fn finish(&self, ending: Ending, result: Option<Result<String, String>>, data: Option<Box<str>>) {
        let given = result.map(|result| {
            let bytes = result.as_ref().map_or_else(String::len, String::len) + data.as_deref().map_or(0, str::len);
            let result = result.map_err(|error| Failure::<Error>::Error(error.into()));
            if let Err(failure) = &result
                && self.control.abort_reason().is_none()
            {
                crate::driver::telemetry::failed(&self.control, failure);
            }
            Produced { result, data, preview: self.control.preview() }.into_output(bytes, bytes)
        });
        self.driver.step(|step| step.finish(&self.control, ending, given));
    }

    /// The worker's agent never received these steers or answers, so they wait again.
    pub fn hand_back(&self, items: Vec<ItemId>) {
        self.driver.send(Event::Unread { run: self.id(), items });
    }

    /// Closes the question that was asked with that key, and says whether there was one. An answer that has already
    /// come is an ordinary message.
    pub fn close_question(&self, key: &str) -> bool {
        let was_asked = self.driver.step(|step| {
            let Some(&Call::Reply(question)) = step.machine().call(self.id(), key) else { return false };
            step.handle(Event::Unask(question));
            if let Asked::Answered(answer) = step.machine().question(self.id(), question) {
                step.mark_read(&self.control, &answer);
                step.handle(Event::Unread { run: self.id(), items: answer.items().collect() });
                step.output.discard(answer);
            }
            true
        });
        // Whoever still waits for its answer is told that it has lapsed.
        self.control.wake();
        was_asked
    }
}

impl<P: Shareable> Deref for WorkerTurn<P> {
    type Target = Turn<P>;

    fn deref(&self) -> &Turn<P> {
        &self.turn
    }
}
