//! The host's handle.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use queue_core::Event;
use tokio::sync::oneshot;

use crate::driver::{Driver, Opened};
use crate::store::codec::decode_ids;
use crate::store::id_key;
use crate::{
    Builder, CallError, CancelError, Cancelled, Command, CommandReply, Error, Events, InForce, ItemId, Message,
    OwnerStatus, PauseStatus, QuestionStatus, Reply, ReplyId, Requester, Route, Run, SessionStatus, Settings,
    Shareable, Status, StopReport, StoreError, StoredId, Target, Task, TaskStatus, TaskTicket, Ticket,
};

/// The queue. Clones share it, and work from any thread. No call blocks on a store.
///
/// Dropping the last clone shuts it down with no grace, so call [`drain`](Self::drain) or
/// [`shutdown`](Self::shutdown) first.
pub struct Queue<P: Shareable = (), R = String, E = Error> {
    handle: Arc<ShutDownOnDrop<P>>,
    types: PhantomData<fn(R, E)>,
}

struct ShutDownOnDrop<P: Shareable>(Arc<Driver<P>>);

impl<P: Shareable> Drop for ShutDownOnDrop<P> {
    fn drop(&mut self) {
        self.0.step(|step| step.handle(Event::Shutdown { deadline: step.now }));
    }
}

/// What is left when a queue has closed.
#[derive(Debug)]
#[non_exhaustive]
pub struct Closed<P = (), R = String, E = Error> {
    /// The messages that were accepted and never ran, each session's in order. A store keeps them instead.
    pub never_ran: Vec<Arc<Message<P>>>,
    /// The replies that were not delivered, oldest first. A store keeps them instead.
    pub undelivered: Vec<Reply<P, R, E>>,
    /// Why the store could not take the last changes, or ended the queue. Nothing that it had acknowledged is lost.
    pub store_error: Option<StoreError>,
}

impl Queue {
    /// Begins a queue.
    pub fn builder(settings: Settings) -> Builder {
        Builder::new(settings)
    }
}

impl<P: Shareable, R, E> Queue<P, R, E> {
    pub(crate) fn new(driver: Arc<Driver<P>>) -> Self {
        Self { handle: Arc::new(ShutDownOnDrop(driver)), types: PhantomData }
    }

    pub(crate) fn driver(&self) -> &Arc<Driver<P>> {
        &self.handle.0
    }

    // ---- Work

    /// Hands over a message, which may be a chat command. It never waits.
    pub fn submit(&self, message: Message<P>) -> Ticket<P, R, E> {
        Ticket::submit(self.driver(), message)
    }

    /// Runs `body` when its lane, and its session if it names one, have room. A store does not keep tasks.
    pub fn task<T, F, Fut>(&self, task: impl Into<Task>, body: F) -> TaskTicket<T>
    where
        T: Send + 'static,
        F: FnOnce(Run<P>) -> Fut + Send + 'static,
        Fut: Future<Output = Result<T, Error>> + Send + 'static,
    {
        TaskTicket::submit(self.driver(), task.into(), None, body)
    }

    /// Says that someone is typing, which keeps their quiet window open.
    pub fn typing(&self, session: &str, by: &Requester) {
        self.driver().send(Event::Typing { session: session.into(), by: by.clone() });
    }

    // ---- Changes. Each acts at once. Await `stored` before you acknowledge one.

    /// Waits until every change so far would survive a crash: a cancel, an edit, a hold, a setting.
    ///
    /// If it fails, the change has been made all the same, and is stored as soon as the store works again.
    pub async fn stored(&self) -> Result<(), StoreError> {
        self.driver().stored().await
    }

    /// Does what a chat command does, and returns the reply instead of delivering it.
    /// The settings in the reply are those of `channel`, which may be empty.
    pub fn command(&self, session: &str, channel: &str, by: &Requester, command: Command) -> Arc<CommandReply> {
        let event = Event::Command {
            session: session.into(),
            channel: channel.into(),
            by: by.clone(),
            command: Box::new(command),
        };
        self.driver().step(|step| {
            step.handle(event);
            step.output.command.take().expect("a command has a reply")
        })
    }

    /// `/stop`: drops what waits and aborts the run, as far as `by` may.
    pub fn stop(&self, session: &str, by: &Requester) -> StopReport {
        self.command(session, "", by, Command::Stop).stop_report().unwrap_or_default()
    }

    /// Ends all of a session's work, clears its overrides, holds and memos, and has the agent forget it.
    pub fn reset_session(&self, session: &str) -> StopReport {
        self.command(session, "", &Requester::ADMIN, Command::ResetSession).stop_report().unwrap_or_default()
    }

    /// Drops one waiting message or task, or aborts the run that started with it.
    pub fn cancel(&self, target: Target, by: &Requester) -> Result<Cancelled, CancelError> {
        let event = Event::Cancel { target, by: by.clone() };
        self.driver().step(|step| {
            step.handle(event);
            step.output.cancelled.take().expect("a cancel has an answer")
        })
    }

    /// Ends all of an owner's work, and deletes their replies, overrides, holds, memos and ids. Gives what they had.
    pub fn clear_owner(&self, owner: &str) -> OwnerStatus {
        self.driver().step(|step| {
            let had = step.machine().owner(owner);
            step.handle(Event::ClearOwner(owner.into()));
            had
        })
    }

    /// Tries an [undelivered](Self::undelivered) reply again, for another [`Settings::reply_ttl`].
    pub fn resend(&self, reply: ReplyId) -> Result<(), CallError> {
        self.driver().call(Event::Resend(reply)).map(drop)
    }

    /// Deletes an [undelivered](Self::undelivered) reply.
    pub fn discard(&self, reply: ReplyId) -> Result<(), CallError> {
        self.driver().call(Event::Discard(reply)).map(drop)
    }

    /// Ends every pause for a rate limit now, as when credit has been bought. One run still goes first.
    pub fn unpause(&self) {
        self.driver().send(Event::Unpause);
    }

    // ---- Settings

    /// The settings.
    pub fn settings(&self) -> Settings {
        self.driver().read(|machine| machine.settings().clone())
    }

    /// Each setting that a message from `by` would get, and where it comes from.
    pub fn settings_in_force(&self, session: &str, channel: &str, by: &Requester) -> InForce {
        self.driver().read(|machine| machine.settings_in_force(session, channel, by))
    }

    /// Replaces the settings. They apply at once to what waits, and abort nothing.
    pub fn reload(&self, settings: Settings) {
        self.driver().send(Event::Reload(Box::new(settings)));
    }

    /// Like [`reload`](Self::reload), starting from the settings in force. If they change meanwhile, it is called again.
    pub fn change_settings(&self, change: impl Fn(Settings) -> Settings) {
        loop {
            let before = self.settings();
            let reload = Event::Reload(Box::new(change(before.clone())));
            if self.driver().step(|step| (*step.machine().settings() == before).then(|| step.handle(reload))).is_some()
            {
                return;
            }
        }
    }

    /// Registers a channel plugin's default quiet window.
    pub fn set_channel_debounce(&self, channel: &str, window: Duration) {
        self.driver().send(Event::ChannelDebounce { channel: channel.into(), window });
    }

    // ---- Looking

    /// Everything that happens from now on.
    pub fn events(&self) -> Events {
        Events(self.driver().subscribe(crate::events::BACKLOG).into())
    }

    /// The lanes and the totals. It costs nothing per session.
    pub fn status(&self) -> Status {
        self.driver().read(|machine| machine.status())
    }

    /// What one session is doing and why its messages wait, or `None` if it is idle.
    pub fn session(&self, session: &str) -> Option<SessionStatus> {
        self.driver().read(|machine| machine.session(session))
    }

    /// Up to `limit` sessions that are not idle, from a cursor that starts at 0, and the next cursor if there are more.
    pub fn sessions(&self, cursor: usize, limit: usize) -> (Vec<SessionStatus>, Option<usize>) {
        self.driver().read(|machine| {
            let mut all = machine.sessions(cursor);
            let (page, cursors): (_, Vec<_>) = all.by_ref().take(limit).unzip();
            (page, all.next().map(|_| cursors.last().copied().unwrap_or(cursor)))
        })
    }

    /// Every waiting or active task and child, in order of arrival.
    pub fn tasks(&self) -> Vec<TaskStatus> {
        self.driver().read(|machine| machine.tasks())
    }

    /// The open questions, oldest first.
    pub fn questions(&self) -> Vec<QuestionStatus> {
        self.driver().read(|machine| machine.questions().collect())
    }

    /// The pauses for rate limits.
    pub fn pauses(&self) -> Vec<PauseStatus> {
        self.driver().read(|machine| machine.pauses().collect())
    }

    /// The `limit` owners who take the most room, the greatest first.
    pub fn owners(&self, limit: usize) -> Vec<OwnerStatus> {
        self.driver().read(|machine| machine.owners(limit))
    }

    /// The messages that an agent may have seen when its process or worker died. Each is kept until
    /// [`Command::Retry`] or [`Command::Discard`].
    pub fn interrupted(&self) -> Vec<Arc<Message<P>>> {
        self.driver().read(|machine| machine.interrupted_after(ItemId::new(0)).cloned().collect())
    }

    /// What is known of the latest message with that id, its outcome included: on that route, or with `None` on any.
    pub async fn recall<'a>(
        &self,
        session: &str,
        route: impl Into<Option<&'a Route>>,
        id: &str,
    ) -> Result<Option<StoredId>, StoreError> {
        let route = route.into();
        let look =
            |machine: &queue_core::Machine<P, _>| (machine.remembered(session, route, id), machine.ids_left_to_store());
        let last_number = match self.driver().step(|step| look(step.machine())) {
            (None, Some(last_number)) => last_number,
            (known, _) => return Ok(known),
        };
        let key = id_key(session, id);
        let found =
            self.read_store(move |opened| opened.store.find_ids(&[key], last_number).and_then(decode_ids)).await?;
        let is_it =
            |found: &StoredId| found.session == session && found.id == id && route.is_none_or(|it| *it == found.route);
        Ok(found.into_iter().filter(is_it).max_by_key(|found| found.item))
    }

    /// Why the store cannot write, while it cannot.
    pub fn store_error(&self) -> Option<StoreError> {
        self.driver().store_error()
    }

    /// Waits until nothing is active or waiting, and every reply is delivered or given up.
    /// A sender's second notice waits a minute after their first, which [`drain`](Self::drain) cuts short.
    pub async fn idle(&self) {
        self.driver().idle().await;
    }

    pub(crate) async fn read_store<T: Send + 'static>(
        &self,
        read: impl FnOnce(&mut Opened<P>) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (sender, found) = oneshot::channel();
        self.driver().read_store(Box::new(move |opened| _ = sender.send(read(opened))));
        found.await.map_err(|_| StoreError::new("the queue has closed"))?
    }
}

impl<P: Shareable, R: Shareable, E: Shareable> Queue<P, R, E> {
    /// The replies that have been given up, oldest first. Each is kept until it is resent or discarded.
    pub fn undelivered(&self) -> Vec<Reply<P, R, E>> {
        self.driver().read(|machine| machine.undelivered(None).map(Reply::kept).collect())
    }

    /// Refuses new work, ends the quiet windows, and waits until everything that is not held has run.
    ///
    /// A paused lane, or a run that waits for a person, keeps it waiting. A reply that fails is tried for 30 seconds.
    /// If the future is dropped the drain goes on, and a shutdown can follow.
    pub async fn drain(&self) -> Closed<P, R, E> {
        self.driver().send(Event::Drain);
        self.closed().await
    }

    /// Refuses new work, starts nothing but children, and aborts the runs that are still active after `grace`.
    ///
    /// It returns at the latest 30 seconds after that: twice [`Settings::abort_grace`], once for the runs
    /// and once for their replies. If the future is dropped, the shutdown goes on.
    pub async fn shutdown(&self, grace: Duration) -> Closed<P, R, E> {
        self.driver().step(|step| step.handle(Event::Shutdown { deadline: step.now + grace }));
        self.closed().await
    }

    /// Waits until the queue has closed, by a drain, a shutdown, or because another process has taken its store over.
    pub async fn closed(&self) -> Closed<P, R, E> {
        let driver = self.driver();
        driver.closed().await;
        let left = |machine: &queue_core::Machine<P, _>| machine.replies().map(Reply::kept).collect();
        Closed {
            never_ran: driver.take_never_ran(),
            undelivered: if driver.has_store { Vec::new() } else { driver.read(left) },
            store_error: self.store_error(),
        }
    }
}

impl<P: Shareable, R, E> Clone for Queue<P, R, E> {
    fn clone(&self) -> Self {
        Self { handle: self.handle.clone(), types: PhantomData }
    }
}

impl<P: Shareable, R, E> fmt::Debug for Queue<P, R, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Queue").field(&self.status()).finish()
    }
}
