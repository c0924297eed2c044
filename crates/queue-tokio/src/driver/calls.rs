//! The steps that need more than one event, or that have something to say back.

use std::any::Any;
use std::sync::Arc;

use queue_core::{
    Activity, Admission, Batch, CallError, Ending, Event, Handover, ItemId, Message, Output, Reply, ReplyId, Retry,
    RunId, TakeId, Task,
};
use tokio::sync::{broadcast, oneshot};

use super::actions;
use super::effects::Effect;
use super::{Control, Driver, Granted, Mailbox, Step, Tag};
use crate::{Observation, Shareable, StoreError};

/// A run's answer or error, as the core carries it.
pub(crate) struct RunOutput {
    pub(crate) value: Output,
    pub(crate) bytes: u64,
    pub(crate) is_blank: bool,
}

/// What the task that has just ended a run can do next itself, which saves spawning another.
pub(crate) struct Jobs<P> {
    pub(crate) run: Option<Arc<Control<P>>>,
    pub(crate) delivery: Option<(Arc<Reply<P>>, u32)>,
}

impl<P: Shareable> Driver<P> {
    // ---- Arrivals

    pub(crate) fn submit(self: &Arc<Self>, message: Message<P>, tag: Tag) -> (ItemId, Admission) {
        self.step(|step| step.arrive(Event::Message { message, tag }))
    }

    pub(crate) fn submit_task(
        self: &Arc<Self>,
        task: Task,
        parent: Option<RunId>,
        body: Box<dyn Any + Send>,
        tag: Tag,
    ) -> (ItemId, Admission) {
        self.step(|step| {
            step.state.registry.task_bodies.insert(step.state.machine.next_item(), body);
            step.arrive(Event::Task { task: Box::new(task), parent, tag })
        })
    }

    /// For an event that the core answers with [`Action::Called`](queue_core::Action::Called).
    pub(crate) fn call(self: &Arc<Self>, event: Event<P, Tag>) -> Result<Option<ReplyId>, CallError> {
        self.step(|step| {
            step.handle(event);
            step.output.called.take().expect("such an event is answered")
        })
    }

    // ---- Runs

    /// Adds or removes a guard. Either way, it is progress.
    pub(crate) fn count_guards(self: &Arc<Self>, run: &Control<P>, activity: Activity, change: i32) {
        self.step(|step| {
            let mut signals = run.signals.lock();
            signals.count_guards(activity, change);
            let (is_gone, doing) = (signals.is_gone(), signals.activity());
            drop(signals);
            step.handle(if is_gone {
                Event::Settle { run: run.id }
            } else {
                Event::Progress { run: run.id, activity: doing }
            });
            if activity == Activity::Tool && change > 0 && doing != Activity::Tool {
                step.handle(Event::Acted(run.id));
            }
        });
        // Text from before a tool call must not run into the text after it.
        if let Some(preview) = (activity == Activity::Tool && change > 0).then(|| run.preview()).flatten() {
            preview.close_piece();
        }
    }

    /// Ends a run whose future is gone, and leaves the caller what it can do itself.
    pub(crate) fn finish(self: &Arc<Self>, run: &Control<P>, ending: Ending, given: Option<RunOutput>) -> Jobs<P> {
        let mut output = actions::Caused::new();
        self.locked(&mut output, |step| step.finish(run, ending, given));
        let mut jobs = Jobs { run: None, delivery: None };
        for effect in output.effects.drain(..) {
            match effect {
                Effect::Start(next) if jobs.run.is_none() => jobs.run = Some(next),
                Effect::Deliver(reply, attempt) if jobs.delivery.is_none() => jobs.delivery = Some((reply, attempt)),
                other => self.carry_out(other),
            }
        }
        jobs
    }

    // ---- Deliveries

    /// For an attempt that has to wait. The receiver ends if the core drops it.
    pub(crate) fn watch_attempt(self: &Arc<Self>, reply: ReplyId, attempt: u32) -> oneshot::Receiver<()> {
        let (sender, dropped) = oneshot::channel();
        self.step(|step| {
            if step.machine().is_attempt_under_way(reply, attempt) {
                step.state.registry.attempts.insert(reply, sender);
            }
        });
        dropped
    }

    pub(crate) fn report_attempt(self: &Arc<Self>, reply: &Reply<P>, attempt: u32, failure: Option<(Retry, String)>) {
        self.step(|step| {
            step.state.registry.attempts.remove(&reply.id);
            step.handle(match failure {
                None => Event::Delivered(reply.id),
                Some((retry, cause)) => {
                    Event::NotDelivered { reply: reply.id, attempt: Some(attempt), retry, cause: cause.into() }
                }
            });
            // Its run may be waiting to ask something after it.
            let run = reply.run.and_then(|run| step.run(run));
            step.output.effects.extend(run.map(Effect::Signal));
            step.output.effects.push(Effect::AttemptEnded);
        });
    }

    /// Waits until no earlier reply on the route of `to` is on its first attempt. Returns whether none is left.
    pub(crate) async fn wait_for_earlier_replies(self: &Arc<Self>, run: RunId, to: &Message<P>) -> bool {
        loop {
            let attempt_ended = self.attempt_ended.notified();
            let is_on_first_attempt = self.step(|step| {
                let earlier = step.machine().reply_ahead_of_preview(run, to);
                earlier.map(|reply| step.machine().is_on_first_attempt(reply) && !step.machine().is_closed())
            });
            match is_on_first_attempt {
                Some(true) => attempt_ended.await,
                earlier => return earlier.is_none(),
            }
        }
    }

    /// Waits until every change so far would survive a crash.
    pub(crate) async fn stored(self: &Arc<Self>) -> Result<(), StoreError> {
        let mailbox = Arc::new(Mailbox::default());
        self.send(Event::Sync(Some(mailbox.clone())));
        mailbox.receipt().await.map_err(|cause| cause.expect("a change is never refused"))
    }

    // ---- Workers and bridges

    /// Sends the event that `request` makes of a new id. The receiver ends if the queue closes.
    pub(crate) fn take(
        self: &Arc<Self>,
        request: impl FnOnce(TakeId) -> Event<P, Tag>,
    ) -> (TakeId, oneshot::Receiver<Granted<P>>) {
        let (sender, granted) = oneshot::channel();
        self.step(|step| {
            step.state.registry.last_take += 1;
            let id = TakeId(step.state.registry.last_take);
            if !step.state.is_closed {
                step.state.registry.takes.insert(id, sender);
                step.handle(request(id));
            }
            (id, granted)
        })
    }

    pub(crate) fn withdraw(self: &Arc<Self>, id: TakeId) {
        self.step(|step| {
            if step.state.registry.takes.remove(&id).is_some() {
                step.handle(Event::Withdraw(id));
            }
        });
    }

    // ---- The queue as a whole

    pub(crate) fn subscribe(&self, backlog: usize) -> broadcast::Receiver<Observation> {
        let registry = &mut self.state.lock().registry;
        let new = || broadcast::Sender::new(backlog);
        if registry.has_let_go { new().subscribe() } else { registry.observers.get_or_insert_with(new).subscribe() }
    }

    pub(crate) async fn idle(self: &Arc<Self>) {
        let (waiter, idle) = oneshot::channel();
        self.step(|step| {
            step.state.idle_waiters.retain(|waiter| !waiter.is_closed());
            step.state.idle_waiters.push(waiter);
        });
        let _ = idle.await;
    }

    /// Ends whatever is left, at once.
    pub(crate) fn halt(self: &Arc<Self>) {
        self.step(|step| step.close());
    }

    /// Waits for the store's last commit.
    pub(crate) async fn closed(&self) {
        self.closed.cancelled().await;
    }

    pub(crate) fn take_never_ran(&self) -> Vec<Arc<Message<P>>> {
        std::mem::take(&mut self.state.lock().registry.never_ran)
    }
}

impl<P: Shareable> Step<'_, P> {
    pub(crate) fn run(&self, run: RunId) -> Option<Arc<Control<P>>> {
        self.state.registry.run(run).cloned()
    }

    fn arrive(&mut self, event: Event<P, Tag>) -> (ItemId, Admission) {
        let item = self.state.machine.next_item();
        self.handle(event);
        self.output.arrived.filter(|&(arrived, _)| arrived == item).unwrap_or((item, Admission::Checking))
    }

    pub(crate) fn finish(&mut self, run: &Control<P>, ending: Ending, given: Option<RunOutput>) {
        let mut signals = run.signals.lock();
        signals.has_future = false;
        let (has_unread, is_gone, lingering) = (!signals.inbox.is_empty(), signals.is_gone(), signals.has_guards());
        drop(signals);
        if has_unread {
            self.hand_back_unread(run, |_, _| true);
        }
        self.handle(match given {
            Some(RunOutput { value: output, bytes, is_blank }) => {
                Event::FinishWith { run: run.id, ending, lingering, output, bytes, is_blank }
            }
            None => Event::Finish { run: run.id, ending, lingering },
        });
        // One that was abandoned had ended before, and only held its session.
        if is_gone {
            self.handle(Event::Settle { run: run.id });
        }
    }

    /// Puts what is `wanted` of the batches that the agent never received back in the line.
    pub(crate) fn hand_back_unread(&mut self, run: &Control<P>, wanted: impl Fn(&Batch<P>, Handover) -> bool) {
        let unread: Vec<_> = run.signals.lock().inbox.extract_if(.., |(batch, how)| wanted(batch, *how)).collect();
        if !unread.is_empty() {
            let items = unread.iter().flat_map(|(batch, _)| batch.items()).collect();
            self.output.discard(unread);
            self.handle(Event::Unread { run: run.id, items });
        }
    }

    /// Notes that the agent is getting this batch, which it has asked the core for.
    pub(crate) fn mark_read(&mut self, run: &Control<P>, batch: &Batch<P>) {
        // The run still has the messages, so none is dropped here.
        run.signals.lock().inbox.retain(|(unread, _)| !unread.items().eq(batch.items()));
    }
}
