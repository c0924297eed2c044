//! Tasks: closures that take their turn in a lane and give back a value.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use queue_core::Event;

use crate::driver::{Driver, End, Mailbox};
use crate::{
    AbortReason, Admission, DropReason, Error, Failure, ItemId, Outcome, Requester, Run, RunId, RunResult, Shareable,
    Target, Task,
};

type Value = Box<dyn Any + Send>;

pub(crate) type TaskBody<P> = Box<dyn FnOnce(Run<P>) -> BoxFuture<'static, Result<Value, Error>> + Send>;

/// A task's result, until its one ticket takes it.
pub(crate) type TaskOutput = Mutex<Option<Result<Value, Failure>>>;

/// Why a task gave no value.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TaskError {
    /// It returned an error or panicked.
    #[error("the task failed: {0}")]
    Failed(Failure),
    /// It was asked to end.
    #[error("the task was aborted, because {0}")]
    Aborted(AbortReason),
    /// It never ran.
    #[error("the task never ran, because {0}")]
    Dropped(DropReason),
}

/// Says at once where a task stands, and gives its value when awaited. Dropping it cancels nothing.
#[derive(Debug)]
pub struct TaskTicket<T> {
    item: ItemId,
    admission: Admission,
    mailbox: Arc<Mailbox>,
    value: PhantomData<fn() -> T>,
}

impl<T> TaskTicket<T> {
    pub(crate) fn submit<P: Shareable, Fut>(
        driver: &Arc<Driver<P>>,
        task: Task,
        parent: Option<RunId>,
        body: impl FnOnce(Run<P>) -> Fut + Send + 'static,
    ) -> Self
    where
        T: Send + 'static,
        Fut: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let body: TaskBody<P> = Box::new(move |run| Box::pin(body(run).map(|result| Ok(Box::new(result?) as Value))));
        let mailbox = Arc::new(Mailbox::default());
        let (item, admission) = driver.submit_task(task, parent, Box::new(body), Some(mailbox.clone()));
        Self { item, admission, mailbox, value: PhantomData }
    }

    /// The queue's number for the task, by which it can be cancelled.
    pub fn item(&self) -> ItemId {
        self.item
    }

    /// Where the task stood right after it arrived.
    pub fn admission(&self) -> Admission {
        self.admission
    }
}

impl<T: 'static> Future for TaskTicket<T> {
    type Output = Result<T, TaskError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.mailbox.poll(cx, |news| news.end.clone()).map(|End { outcome, output, .. }| {
            let result = output.and_then(|output| output.downcast_ref::<TaskOutput>()?.lock().take());
            match (outcome, result) {
                (Outcome::Dropped(reason), _) => Err(TaskError::Dropped(reason)),
                (Outcome::Ran { result: RunResult::Aborted(reason), .. }, _) => Err(TaskError::Aborted(reason)),
                (_, Some(Ok(value))) => Ok(*value.downcast().expect("the ticket has its task's type")),
                (_, Some(Err(failure))) => Err(TaskError::Failed(failure)),
                (_, None) => Err(TaskError::Failed(Failure::Panic("its result was lost".to_owned()))),
            }
        })
    }
}

/// A child that [`Run::spawn`] has started. Await it for its value. Dropping it cancels the child.
#[must_use = "dropping it cancels the child"]
pub struct Child<T> {
    item: ItemId,
    value: BoxFuture<'static, Result<T, TaskError>>,
}

struct CancelOnDrop<P: Shareable>(Run<P>, Option<ItemId>);

impl<P: Shareable> Drop for CancelOnDrop<P> {
    fn drop(&mut self) {
        if let Some(item) = self.1 {
            self.0.driver.send(Event::Cancel { target: Target::Task(item), by: Requester::ADMIN });
        }
    }
}

impl<T: Send + 'static> Child<T> {
    pub(crate) fn new<P: Shareable>(parent: Run<P>, ticket: TaskTicket<T>) -> Self {
        let item = ticket.item;
        let mut unfinished = CancelOnDrop(parent, Some(item));
        let value = Box::pin(async move {
            let value = ticket.await;
            unfinished.1 = None;
            // It may have left children of its own.
            let parent = &unfinished.0;
            let is_gone = || !parent.driver.step(|step| step.machine().awaits_child(parent.id(), item));
            parent.control.signals.wait_until(|| is_gone().then_some(())).await;
            value
        });
        Self { item, value }
    }

    /// The queue's number for the child.
    pub fn item(&self) -> ItemId {
        self.item
    }
}

impl<T> Future for Child<T> {
    type Output = Result<T, TaskError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.value.poll_unpin(cx)
    }
}

impl<T> fmt::Debug for Child<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Child").field(&self.item).finish()
    }
}
