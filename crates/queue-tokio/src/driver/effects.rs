//! What is carried out once the lock is released.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Waker;
use std::thread::Thread;
use std::time::Duration;

use queue_core::{Event, Name, Reply, Retry, Work};
use tokio::sync::oneshot;

use super::{Control, Driver, End, Granted, Tag, telemetry};
use crate::{Observation, Shareable};

pub(super) enum Effect<P> {
    Start(Arc<Control<P>>),
    Signal(Arc<Control<P>>),
    End(Work<P>, Tag, End),
    /// With the mailbox, which may be the last to hold an answer.
    Wake(Tag, Option<Waker>),
    Deliver(Arc<Reply<P>>, u32),
    Posted(Arc<Reply<P>>),
    Grant(Option<oneshot::Sender<Granted<P>>>, Granted<P>),
    Forget(Name),
    Log(Box<Observation>),
    Rearm,
    AttemptEnded,
    StoreStalled(Duration),
    WakeWriter(Thread),
    Idle(oneshot::Sender<()>),
    Closed,
    /// These two have something dropped whose `Drop` may be the host's.
    Release(queue_core::Output),
    Discard(Box<dyn Send>),
}

impl<P: Shareable> Driver<P> {
    pub(super) fn carry_out(self: &Arc<Self>, effect: Effect<P>) {
        // A callback or a `Drop` that panics must not cost the other effects. The panic hook has reported it.
        let _ = catch_unwind(AssertUnwindSafe(|| self.apply(effect)));
    }

    fn apply(self: &Arc<Self>, effect: Effect<P>) {
        match effect {
            Effect::Start(run) => self.host.clone().start(self, run),
            Effect::Signal(run) => run.wake(),
            Effect::End(work, tag, end) => {
                if let Some(mailbox) = tag {
                    mailbox.put_end(&end);
                }
                if let Some(message) = work.message() {
                    self.host.ended(message, &end);
                }
            }
            Effect::Wake(mailbox, waker) => {
                waker.into_iter().for_each(Waker::wake);
                drop(mailbox);
            }
            Effect::Deliver(reply, attempt) => self.host.clone().deliver(self, reply, attempt),
            Effect::Posted(reply) => self.host.clone().posted(self, reply),
            Effect::Grant(Some(asker), granted) => asker.send(granted).unwrap_or_else(|unsent| self.take_back(unsent)),
            Effect::Grant(None, granted) => self.take_back(granted),
            Effect::Forget(session) => self.host.clone().forget(self, session),
            Effect::Log(observation) => telemetry::record(&observation),
            Effect::Rearm => self.rearm.notify_one(),
            Effect::AttemptEnded => self.attempt_ended.notify_waiters(),
            Effect::StoreStalled(waited) => telemetry::store_stalled(waited),
            Effect::WakeWriter(writer) => writer.unpark(),
            Effect::Idle(waiter) => _ = waiter.send(()),
            Effect::Closed => self.host.clone().close(self, self.closed.clone().drop_guard()),
            Effect::Release(value) => drop(value),
            Effect::Discard(value) => drop(value),
        }
    }

    /// Whoever asked for these has gone before they came.
    pub(crate) fn take_back(self: &Arc<Self>, granted: Granted<P>) {
        match granted {
            Granted::Turns(turns) => turns.iter().for_each(|(run, _)| self.send(Event::Unsent(run.id))),
            Granted::Replies(replies) => {
                for (reply, attempt) in replies {
                    let (retry, cause) = (Retry::After(Duration::ZERO), "its bridge stopped waiting".into());
                    self.send(Event::NotDelivered { reply: reply.id, attempt: Some(attempt), retry, cause });
                }
            }
        }
    }
}
