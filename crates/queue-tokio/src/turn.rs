//! An agent's view of one turn. Steering is in `steer`, and questions are in `question`.

use std::fmt;
use std::ops::{Deref, DerefMut};

use queue_core::Event;

use crate::driver::Job;
use crate::{AbortReason, Aborted, Batch, CallError, Name, ReplyId, Route, Run, Shareable};

/// One run of the agent, with its messages. It has all the methods of [`Run`] too.
///
/// Clones are the same turn, so a framework's hooks can each hold one. Every call is cancel safe.
pub struct Turn<P = ()> {
    pub(crate) run: Run<P>,
}

impl<P: Shareable> Turn<P> {
    /// The messages that it started with.
    pub fn batch(&self) -> &Batch<P> {
        self.job().0
    }

    /// 1, or more if its messages have been in a run that met a rate limit or was interrupted.
    pub fn attempt(&self) -> u32 {
        self.job().1
    }

    /// Those messages as text for a model. A single message is passed as it is.
    pub fn prompt(&self) -> String {
        self.batch().prompt()
    }

    /// The session's key.
    pub fn session(&self) -> &str {
        self.batch().session()
    }

    /// Where the answer goes.
    pub fn route(&self) -> &Route {
        self.batch().route()
    }

    /// Whose authority the messages carry.
    pub fn owner(&self) -> Option<&str> {
        self.batch().owner()
    }

    /// The agent that the messages are for.
    pub fn agent(&self) -> &str {
        self.batch().all()[0].agent()
    }

    /// Says something before the answer. It is a reply like any other, and goes out after what was streamed.
    pub async fn say(&self, text: impl Into<Box<str>>) -> Result<ReplyId, CallError> {
        self.say_with(text.into(), None, None).await
    }

    /// What this agent has kept for the session, such as the id of its own thread. A reset clears it.
    pub fn memo(&self) -> Option<String> {
        self.driver.step(|step| step.machine().memo(self.session(), self.agent()).map(str::to_owned))
    }

    /// Keeps up to 1 KiB for this agent and session, or with `None` deletes it. A store keeps it too.
    pub fn set_memo(&self, text: Option<&str>) -> Result<(), CallError> {
        self.driver.call(Event::Memo { run: self.id(), text: text.map(Into::into) }).map(drop)
    }

    /// Says that no model or program has seen the turn's messages, before it returns `aborted` as its error.
    ///
    /// If a shutdown aborted it, they then count as never run, and a store keeps them waiting.
    pub fn unseen(&self, aborted: Aborted) -> Aborted {
        let mut signals = self.control.signals.lock();
        signals.is_unseen = signals.abort == Some(AbortReason::Shutdown);
        aborted
    }

    /// Adds text to the reply that is forming. It counts as progress, whether or not the host streams.
    pub fn stream(&self, text: &str) {
        self.progress();
        if !text.is_empty() {
            self.driver.host.clone().stream(&self.driver, &self.control, text);
        }
    }

    /// Closes the current preview or block. Taking a steer does this by itself.
    pub fn end_piece(&self) {
        if let Some(preview) = self.control.preview() {
            preview.close_piece();
        }
    }

    /// Whether the host shows replies as they form.
    pub fn is_streaming(&self) -> bool {
        self.driver.host.is_streaming()
    }

    pub(crate) async fn say_with(
        &self,
        text: Box<str>,
        data: Option<Box<str>>,
        key: Option<Name>,
    ) -> Result<ReplyId, CallError> {
        self.flush_stream().await.map_err(|Aborted(reason)| CallError::Aborted(reason))?;
        let reply = self.driver.call(Event::Say { run: self.id(), text, data, key })?;
        self.control.signals.lock().last_said = reply;
        Ok(reply.expect("what is said is a reply"))
    }

    /// Waits until all that was streamed has been shown.
    pub(crate) async fn flush_stream(&self) -> Result<(), Aborted> {
        match self.control.preview() {
            Some(preview) => self.unless_aborted(preview.flush()).await,
            None => self.check(),
        }
    }

    fn job(&self) -> (&Batch<P>, u32) {
        match &self.control.job {
            Job::Turn { batch, attempt, .. } => (batch, *attempt),
            Job::Task { .. } => unreachable!("a task is given a plain run"),
        }
    }
}

impl<P> Clone for Turn<P> {
    fn clone(&self) -> Self {
        Self { run: self.run.clone() }
    }
}

impl<P> fmt::Debug for Turn<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Turn").field(&self.control.id).finish()
    }
}

impl<P> Deref for Turn<P> {
    type Target = Run<P>;

    fn deref(&self) -> &Run<P> {
        &self.run
    }
}

impl<P> DerefMut for Turn<P> {
    fn deref_mut(&mut self) -> &mut Run<P> {
        &mut self.run
    }
}
