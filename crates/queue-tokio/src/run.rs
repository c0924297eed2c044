//! What every run can do, be it a turn or a task.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, join_all, select};
use queue_core::{Ending, duration};

use crate::driver::{Control, Driver};
use crate::intent::Intent;
use crate::{
    AbortReason, Activity, Admission, CancellationToken, Child, Error, Guard, Message, RunId, Scope, Shareable, Task,
    TaskError, TaskTicket,
};

/// The run has been asked to end, or has ended. Pass it up with `?`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the run was aborted, because {0}")]
pub struct Aborted(pub AbortReason);

/// Made by [`Run::retry_after`], for the run to return as its error or inside it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}: retry after {}", duration::format(*.wait))]
#[must_use = "nothing pauses unless the run returns this as its error, or inside it"]
pub struct RateLimited {
    scope: Scope,
    wait: Duration,
    cause: String,
    intent: Intent<Ending>,
}

impl RateLimited {
    /// Gives the provider's own words, for the log and for whoever reads the error.
    pub fn because(self, cause: impl fmt::Display) -> Self {
        Self { cause: cause.to_string(), ..self }
    }

    /// Says that the agent can go on from where it was, so its messages are tried again even after a tool.
    pub fn resumable(self) -> Self {
        *self.intent.lock() = Ending::Resumable { scope: self.scope, retry_after: self.wait };
        self
    }
}

/// An active task or, inside a [`Turn`](crate::Turn), an active turn. Clones are the same run.
///
/// Once the run has ended, each call fails and its token is cancelled.
pub struct Run<P = ()> {
    pub(crate) driver: Arc<Driver<P>>,
    pub(crate) control: Arc<Control<P>>,
}

impl<P: Shareable> Run<P> {
    /// The queue's number for it.
    pub fn id(&self) -> RunId {
        self.control.id
    }

    /// Its lane.
    pub fn lane(&self) -> &str {
        self.control.job.lane()
    }

    /// Its group.
    pub fn group(&self) -> Option<&str> {
        self.control.job.group()
    }

    /// Awaits a model call, unless the run is aborted first. It may be silent for 6 minutes.
    pub async fn model<T>(&self, call: impl IntoFuture<Output = T>) -> Result<T, Aborted> {
        self.doing(Activity::Model, call).await
    }

    /// Awaits a tool call, unless the run is aborted first. It may be silent for 15 minutes. No steer cuts it off.
    pub async fn tool<T>(&self, call: impl IntoFuture<Output = T>) -> Result<T, Aborted> {
        self.doing(Activity::Tool, call).await
    }

    /// Awaits a person, unless the run is aborted first. Meanwhile the run keeps its session and frees its slot.
    pub async fn person<T>(&self, answer: impl IntoFuture<Output = T>) -> Result<T, Aborted> {
        self.doing(Activity::Person, answer).await
    }

    /// Counts the run as in `activity` until the guard is dropped.
    pub fn guard(&self, activity: Activity) -> Guard {
        Guard::new(self.driver.clone(), self.control.clone(), activity)
    }

    /// Shows the watchdog that the run is alive.
    pub fn progress(&self) {
        self.driver.count_guards(&self.control, Activity::Other, 0);
    }

    /// Fails if the run has been asked to end.
    pub fn check(&self) -> Result<(), Aborted> {
        self.control.abort_reason().map_or(Ok(()), |reason| Err(Aborted(reason)))
    }

    /// Waits until the run is asked to end. If it has not ended 15 seconds later, its future is dropped.
    pub async fn aborted(&self) -> Aborted {
        self.control.signals.wait_for(|signals| signals.abort.map(Aborted)).await
    }

    /// A token that is cancelled when the run is asked to end, or has ended.
    pub fn cancellation(&self) -> CancellationToken {
        self.control.token().child_token()
    }

    /// An error for a rate limit or an outage. If the run returns it, or an error that holds it, `scope` pauses for
    /// `wait`. If it is dropped, as when another model is tried, nothing does.
    ///
    /// If the run has called no tool and started no child, its messages are tried again, three times in all.
    /// Report tools through [`tool`](Self::tool) or a guard, or they may be called twice.
    pub fn retry_after(&self, scope: Scope, wait: Duration) -> RateLimited {
        let intent = self.control.signals.lock().pauses.add(Ending::RateLimited { scope, retry_after: wait });
        RateLimited { scope, wait, cause: "a rate limit was reached".into(), intent }
    }

    /// Starts a task as this run's child. It cannot deadlock, whatever its lane or session.
    ///
    /// Unless it names others, it has this run's owner and group. Await the handle for its value, or drop it to
    /// cancel the child. While it has children, this run counts as waiting, and lends them its slot.
    pub fn spawn<T, F, Fut>(&self, task: impl Into<Task>, body: F) -> Child<T>
    where
        T: Send + 'static,
        F: FnOnce(Run<P>) -> Fut + Send + 'static,
        Fut: Future<Output = Result<T, Error>> + Send + 'static,
    {
        Child::new(self.clone(), TaskTicket::submit(&self.driver, task.into(), Some(self.id()), body))
    }

    /// [Spawns](Self::spawn) a child, and awaits it. Dropping the future cancels it.
    pub async fn child<T, F, Fut>(&self, task: impl Into<Task>, body: F) -> Result<T, TaskError>
    where
        T: Send + 'static,
        F: FnOnce(Run<P>) -> Fut + Send + 'static,
        Fut: Future<Output = Result<T, Error>> + Send + 'static,
    {
        self.spawn(task, body).await
    }

    /// Like [`child`](Self::child), for several at once. The results are in the same order.
    pub async fn children<T, F, Fut>(
        &self,
        children: impl IntoIterator<Item = (impl Into<Task>, F)>,
    ) -> Vec<Result<T, TaskError>>
    where
        T: Send + 'static,
        F: FnOnce(Run<P>) -> Fut + Send + 'static,
        Fut: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let all = join_all(children.into_iter().map(|(task, body)| self.spawn(task, body)));
        all.await
    }

    /// Submits a task that has no parent, and so can outlive this run. To await one, use [`child`](Self::child).
    pub fn task<T, F, Fut>(&self, task: impl Into<Task>, body: F) -> TaskTicket<T>
    where
        T: Send + 'static,
        F: FnOnce(Run<P>) -> Fut + Send + 'static,
        Fut: Future<Output = Result<T, Error>> + Send + 'static,
    {
        TaskTicket::submit(&self.driver, task.into(), self.id_if_ended(), body)
    }

    /// Submits a message from inside a run. Its answer goes to `deliver`.
    pub fn submit(&self, message: Message<P>) -> Admission {
        let message = match self.id_if_ended() {
            Some(ended) => message.with_parent(ended),
            None => message,
        };
        self.driver.submit(message, None).1
    }

    /// What a run submits after its end counts as its child, which the core refuses as cancelled.
    fn id_if_ended(&self) -> Option<RunId> {
        self.control.signals.lock().has_ended.then_some(self.id())
    }

    pub(crate) async fn unless_aborted<T>(&self, future: impl IntoFuture<Output = T>) -> Result<T, Aborted> {
        match select(pin!(self.aborted()), pin!(future.into_future())).await {
            Either::Left((aborted, _)) => Err(aborted),
            Either::Right((output, _)) => Ok(output),
        }
    }

    async fn doing<T>(&self, activity: Activity, future: impl IntoFuture<Output = T>) -> Result<T, Aborted> {
        self.check()?;
        let _guard = self.guard(activity);
        self.unless_aborted(future).await
    }
}

impl<P> Clone for Run<P> {
    fn clone(&self) -> Self {
        Self { driver: self.driver.clone(), control: self.control.clone() }
    }
}

impl<P> fmt::Debug for Run<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Run").field(&self.control.id).finish()
    }
}
