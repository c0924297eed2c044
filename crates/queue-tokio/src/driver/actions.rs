//! Sorts the core's actions: what changes under the lock, and what is left for after it.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashTable;
use queue_core::{
    Action, Admission, CallError, CancelError, Cancelled, CommandReply, DropReason, ItemId, Message, Notice, Outcome,
    Receipt, Reply, ReplyId, RunId, TakeId, Time, Update, Work,
};
use smallvec::SmallVec;
use tokio::sync::{broadcast, oneshot};

use super::control::{Control, Job};
use super::effects::Effect;
use super::mailbox::{End, Tag};
use super::telemetry;
use crate::{Observation, Shareable, StoreError};

/// What a worker or a bridge has been given.
pub(crate) enum Granted<P> {
    Turns(Vec<(Arc<Control<P>>, queue_core::Leased)>),
    Replies(Vec<(Arc<Reply<P>>, u32)>),
}

/// Who waits for what, beside the core.
pub(super) struct Registry<P> {
    has_workers: bool,
    runs: HashTable<Arc<Control<P>>>,
    pub(super) task_bodies: BTreeMap<ItemId, Box<dyn Any + Send>>,
    pub(super) takes: BTreeMap<TakeId, oneshot::Sender<Granted<P>>>,
    pub(super) last_take: u64,
    /// Dropping one ends a delivery that is under way.
    pub(super) attempts: BTreeMap<ReplyId, oneshot::Sender<()>>,
    pub(super) observers: Option<broadcast::Sender<Observation>>,
    pub(super) never_ran: Vec<Arc<Message<P>>>,
    /// Why the store refuses what it refuses.
    pub(super) store_trouble: Option<StoreError>,
    pub(super) has_let_go: bool,
}

/// What one step has caused.
pub(crate) struct Caused<P> {
    pub(super) effects: SmallVec<Effect<P>, 4>,
    pub(super) aborted: Vec<Arc<Control<P>>>,
    /// The actions after a run's end can still be about it.
    last_finished: Option<usize>,
    pub(crate) arrived: Option<(ItemId, Admission)>,
    pub(crate) command: Option<Arc<CommandReply>>,
    pub(crate) cancelled: Option<Result<Cancelled, CancelError>>,
    pub(crate) called: Option<Result<Option<ReplyId>, CallError>>,
}

impl<P> Caused<P> {
    pub(super) fn new() -> Self {
        Self {
            effects: SmallVec::new(),
            aborted: Vec::new(),
            last_finished: None,
            arrived: None,
            command: None,
            cancelled: None,
            called: None,
        }
    }

    /// Has something dropped after the lock, since its `Drop` may be the host's.
    pub(crate) fn discard(&mut self, value: impl Send + 'static) {
        self.effects.push(Effect::Discard(Box::new(value)));
    }

    fn last_finished(&self) -> Option<&Arc<Control<P>>> {
        if let Effect::Signal(control) = &self.effects[self.last_finished?] { Some(control) } else { None }
    }
}

/// The numbers are the queue's own, so they only need spreading.
fn hash(run: RunId) -> u64 {
    run.get().wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl<P: Shareable> Registry<P> {
    pub(super) fn new(has_workers: bool) -> Self {
        Self {
            has_workers,
            runs: HashTable::new(),
            task_bodies: BTreeMap::new(),
            takes: BTreeMap::new(),
            last_take: 0,
            attempts: BTreeMap::new(),
            observers: None,
            never_ran: Vec::new(),
            store_trouble: None,
            has_let_go: false,
        }
    }

    pub(super) fn run(&self, run: RunId) -> Option<&Arc<Control<P>>> {
        self.runs.find(hash(run), |control| control.id == run)
    }

    pub(super) fn close(&mut self, output: &mut Caused<P>) {
        self.has_let_go = true;
        output.discard((self.observers.take(), std::mem::take(&mut self.takes)));
    }

    pub(super) fn sort(&mut self, action: Action<P, Tag>, now: Time, output: &mut Caused<P>) {
        if self.observers.is_some() || telemetry::wants(&action) {
            self.announce(&action, now, output);
        }
        match action {
            Action::Arrived { work, admission } => output.arrived = Some((work.item(), admission)),
            Action::Receipt { tag, receipt } => {
                let waker = tag.as_ref().and_then(|mailbox| mailbox.put_receipt(self.explain(receipt)));
                output.effects.push(Effect::Wake(tag, waker));
            }
            Action::Update { tag, update, .. } => {
                if let Some(run) = output.last_finished().filter(|_| update == Update::Retrying) {
                    run.signals.lock().is_retried = true;
                }
                let waker = tag.as_ref().and_then(|mailbox| mailbox.put_update(update));
                output.effects.push(Effect::Wake(tag, waker));
            }
            Action::End { work, tag, outcome, output: given, reply } => {
                self.end(work, tag, End { outcome, output: given, reply }, output);
            }

            Action::StoreStalled(waited) => output.effects.push(Effect::StoreStalled(waited)),
            Action::Detached { run, batch, attempt } => {
                self.start(run, Job::Turn { batch, attempt, stale_preview: None }, output);
            }
            Action::StartTurn { run, batch, attempt, stale_preview, .. } => {
                self.start(run, Job::Turn { batch, attempt, stale_preview }, output);
            }
            Action::StartTask { run, task, .. } => {
                let body = self.task_bodies.remove(&task.item());
                self.start(run, Job::Task { task, body: body.into() }, output);
            }
            Action::Inject { run, batch, handover } => {
                self.signal(run, output).signals.lock().inbox.push((batch, handover))
            }
            Action::Withheld { run }
            | Action::HeldUp { run }
            | Action::Lapsed { run, .. }
            | Action::ChildGone { run, .. } => {
                self.signal(run, output);
            }
            Action::Abort { run, reason } => {
                let control = self.signal(run, output);
                control.signals.lock().abort = Some(reason);
                output.aborted.push(control.clone());
            }
            Action::Abandon { run } => self.signal(run, output).signals.lock().is_abandoned = true,
            Action::Finished { run, .. } | Action::Left { run } => self.finished(run, output),
            Action::Forget { session } => output.effects.push(Effect::Forget(session)),

            Action::Deliver { reply, attempt } => output.effects.push(Effect::Deliver(reply, attempt)),
            Action::DropAttempt(reply) => {
                output.discard(self.attempts.remove(&reply));
                output.effects.push(Effect::AttemptEnded);
            }
            Action::Posted(reply) => output.effects.push(Effect::Posted(reply)),
            Action::NotDelivered { reply, .. } => output.effects.push(Effect::Release(reply)),

            Action::Command { to: None, reply } => output.command = Some(reply),
            Action::Cancelled(answer) => output.cancelled = Some(answer),
            Action::Called(answer) => output.called = Some(answer),
            Action::Turns(take, runs) => {
                let turn = |(run, lease)| Some((self.run(run)?.clone(), lease));
                let granted = Granted::Turns(runs.into_iter().filter_map(turn).collect());
                output.effects.push(Effect::Grant(self.takes.remove(&take), granted));
            }
            Action::Replies(take, replies) => {
                output.effects.push(Effect::Grant(self.takes.remove(&take), Granted::Replies(replies)));
            }
            Action::Release(value) => output.effects.push(Effect::Release(value)),

            // These are for observers. A message in one is still the queue's, or comes again in its `End`.
            Action::Command { to: Some(_), .. }
            | Action::Waited { .. }
            | Action::Seam { .. }
            | Action::Doing { .. }
            | Action::Asked { .. }
            | Action::Pause { .. }
            | Action::Return(_)
            | Action::Summarize(_)
            | Action::Diagnostic(_) => {}
        }
    }

    fn start(&mut self, run: RunId, job: Job<P>, output: &mut Caused<P>) {
        let runs_here = !self.has_workers || matches!(job, Job::Task { .. });
        let control = Arc::new(Control::new(run, job, runs_here));
        if runs_here {
            output.effects.push(Effect::Start(control.clone()));
        }
        self.runs.insert_unique(hash(run), control, |control| hash(control.id));
    }

    /// Gives the run, which is woken after the lock.
    fn signal(&self, run: RunId, output: &mut Caused<P>) -> &Arc<Control<P>> {
        let control = self.run(run).expect("the core speaks only of runs that it has announced");
        output.effects.push(Effect::Signal(control.clone()));
        control
    }

    fn finished(&mut self, run: RunId, output: &mut Caused<P>) {
        let found = self.runs.find_entry(hash(run), |control| control.id == run);
        let (control, _) = found.ok().expect("a run ends once").remove();
        if self.runs.is_empty() && self.runs.capacity() > 1024 {
            self.runs = HashTable::new();
        }
        control.signals.lock().end();
        output.last_finished = Some(output.effects.len());
        output.effects.push(Effect::Signal(control));
    }

    fn end(&mut self, work: Work<P>, tag: Tag, mut end: End, output: &mut Caused<P>) {
        match (&work, &end.outcome) {
            (Work::Task(task), _) => {
                if let Some(body) = self.task_bodies.remove(&task.item()) {
                    output.discard(body);
                }
            }
            (Work::Message(message), Outcome::Dropped(reason)) => {
                let was_refused = output.arrived == Some((message.item(), Admission::Refused(*reason)));
                if *reason == DropReason::Shutdown && !was_refused {
                    self.never_ran.push(message.clone());
                } else {
                    end.output = Some(message.clone());
                }
            }
            (Work::Message(_), _) => {}
        }
        output.effects.push(Effect::End(work, tag, end));
    }

    fn explain(&self, receipt: Receipt) -> Result<(), Option<StoreError>> {
        let closed = || StoreError::new("the queue has closed");
        match receipt {
            Receipt::Stored => Ok(()),
            Receipt::NotStored => Err(self.store_trouble.clone()),
            Receipt::Unknown => Err(Some(self.store_trouble.clone().unwrap_or_else(closed).in_doubt())),
        }
    }

    fn announce(&mut self, action: &Action<P, Tag>, at: Time, output: &mut Caused<P>) {
        // The result of a typed call is for its caller alone.
        let is_private = matches!(action, Action::Command { to: None, .. });
        let Some(notice) = action.notice().filter(|_| !is_private) else { return };
        let of_run = |run| self.run(run).or(output.last_finished().filter(|control| control.id == run));
        let (session, owner) = match (&notice, notice.subject(), notice.run().and_then(of_run)) {
            (_, Some(subject), _) => (subject.session.clone(), subject.owner.clone()),
            (_, _, Some(run)) => (run.job.session().map(Into::into), run.job.owner().map(Into::into)),
            (Notice::Forgotten(session), ..) => (Some(session.clone()), None),
            _ => (None, None),
        };
        let observation = Observation { at, session, owner, notice };
        if let Some(observers) = &self.observers
            && observers.send(observation.clone()).is_err()
        {
            self.observers = None;
        }
        if telemetry::wants(action) {
            output.effects.push(Effect::Log(Box::new(observation)));
        }
    }
}
