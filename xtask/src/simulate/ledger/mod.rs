//! Keeps account of what was acknowledged, run and said, through slow disks, lost commits and crashes.
//!
//! It knows nothing of the schedule. It checks that no message is lost, run twice or run after a refusal, that no
//! session has two runs, and in `replies` that nobody is left without a word.

mod replies;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use queue_cli::sim::{Happening, Sim, Step};
use queue_core::{
    Action, Admission, Batch, DropReason, Handover, ItemId, Name, Outcome, Outlet, Receipt, ReplyId, RunId,
    SessionStatus, Time,
};

use self::replies::Replies;
use super::trial::{Checked, check};

/// A message that may yet run, or that must not.
#[derive(Debug, Default)]
struct Entry {
    id: Name,
    arrived: Time,
    /// It was let in, and the queue has said that it would survive a crash.
    is_acknowledged: bool,
    is_admitted: bool,
    /// The queue has said that it cannot tell whether it is stored.
    is_in_doubt: bool,
    /// An agent has it or had it, and nobody has asked for another try.
    is_spent: bool,
    /// Its sender has been told that it will never run, or never again.
    is_over: bool,
    /// The last run that it was handed to.
    run: Option<RunId>,
    /// It has had an outcome, after which it is kept.
    is_kept: bool,
}

#[derive(Debug)]
struct Run {
    session: Option<Name>,
    /// 0 for a run with no parent.
    depth: u64,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub(super) outlet: Outlet,
    pub(super) has_workers: bool,
    pub(super) is_closing: bool,
    messages: BTreeMap<ItemId, Entry>,
    runs: BTreeMap<RunId, Run>,
    last_runs: BTreeSet<RunId>,
    /// For each cancel or stop whose receipt has yet to come: the messages that it dropped.
    cancels: VecDeque<Vec<ItemId>>,
    /// The receipts that have come for those in this step.
    receipts: Vec<Receipt>,
    /// A message that ends later than this after its arrival leaves no id.
    shortest_window: Option<Duration>,
    replies: Replies,
}

impl Ledger {
    pub(super) fn runs(&self) -> impl DoubleEndedIterator<Item = RunId> {
        self.runs.keys().copied()
    }

    /// The replies that a host or bridge is trying to deliver.
    pub(super) fn attempts(&self) -> impl Iterator<Item = ReplyId> {
        self.replies.attempts()
    }

    /// How many replies have been promised and have yet to reach the host.
    pub(super) fn unsaid(&self) -> usize {
        self.replies.unsaid()
    }

    pub(super) fn open(&self) -> usize {
        self.messages.values().filter(|entry| !entry.is_over).count() + self.runs.len() + self.unsaid()
    }

    /// Takes in what the step itself says. `item` is the number that an arrival gets.
    pub(super) fn before(&mut self, step: &Step, item: ItemId, sim: &Sim) -> Checked {
        match step {
            Step::Send { message, .. } => {
                let earlier = self.messages.insert(
                    item,
                    Entry { id: message.id().unwrap_or_default().into(), arrived: sim.now(), ..Entry::default() },
                );
                check!("numbers", earlier.is_none_or(|earlier| !earlier.is_acknowledged), "{item} is used again");
            }
            Step::Resolve { id, retry: true } => {
                // A run's messages are retried together.
                let named = self.messages.values().filter(|entry| entry.id == *id);
                let runs: Vec<_> = named.filter_map(|entry| entry.run).collect();
                let is_retried =
                    |entry: &&mut Entry| entry.id == *id || entry.run.is_some_and(|run| runs.contains(&run));
                self.messages.values_mut().filter(is_retried).for_each(Entry::try_again);
            }
            &Step::Outlet { outlet, has_workers } => (self.outlet, self.has_workers) = (outlet, has_workers),
            Step::Drain | Step::Shutdown(_) | Step::HandOver | Step::Close => self.is_closing = true,
            Step::Restart { .. } => {
                self.runs.clear();
                self.cancels.clear();
                self.is_closing = false;
            }
            _ => {}
        }
        if sim.machine().settings().retry_interrupted > 0 {
            let is_running: BTreeSet<_> = sim
                .machine()
                .sessions(0)
                .flat_map(|(session, _)| session.runs)
                .filter(|run| self.runs.contains_key(&run.run))
                .flat_map(|run| run.items)
                .map(|subject| subject.item)
                .collect();
            self.messages
                .iter_mut()
                .filter(|(item, _)| !is_running.contains(item))
                .for_each(|(_, entry)| entry.is_spent = false);
        }
        let window = sim.machine().settings().duplicate_window;
        self.shortest_window = Some(self.shortest_window.map_or(window, |shortest| shortest.min(window)));
        self.replies.before(step, item, sim);
        Ok(())
    }

    pub(super) fn observe(&mut self, step: &Step, happening: &Happening, sim: &Sim) -> Checked {
        match happening.action {
            Action::Arrived { ref work, admission } => {
                if let Some(parent) =
                    work.parent().filter(|_| !matches!(admission, Admission::Refused(_) | Admission::Command))
                {
                    let depth = self.runs.get(&parent).map_or(0, |parent| parent.depth) + 1;
                    let limit = sim.machine().settings().limits.spawn_depth;
                    check!("L13", depth <= limit, "{} is admitted at depth {depth}", work.item());
                }
                if let Some(entry) = self.messages.get_mut(&work.item()).filter(|_| work.message().is_some()) {
                    entry.is_admitted = !matches!(admission, Admission::Command | Admission::Refused(_));
                    entry.is_acknowledged = entry.is_admitted && sim.disk().is_none();
                }
            }
            Action::Receipt { tag: Some(item), receipt } => {
                let entry = self.entry(item);
                entry.is_acknowledged = entry.is_admitted && receipt == Receipt::Stored;
                entry.is_over |= receipt == Receipt::NotStored;
                entry.is_in_doubt = receipt == Receipt::Unknown;
            }
            Action::Receipt { tag: None, receipt } => self.receipts.push(receipt),
            Action::StartTurn { run, ref batch, .. } => {
                self.start(run, Some(batch.session()), batch.all()[0].parent())?;
                check!("numbers", self.last_runs.insert(run), "run {run} is used again");
                self.hand_over(run, batch)?;
            }
            Action::Detached { run, ref batch, .. } => {
                self.start(run, Some(batch.session()), batch.all()[0].parent())?;
            }
            Action::StartTask { run, ref task, .. } => self.start(run, task.session(), task.parent())?,
            Action::Inject { run, ref batch, handover } => {
                self.hand_over(run, batch)?;
                // One that is not confirmed comes back, with no word if its run is aborted or its worker lost.
                batch.items().for_each(|item| self.entry(item).is_spent = handover != Handover::Push);
            }
            Action::Update { item, update: queue_core::Update::SteeredIn(_), .. } => self.entry(item).is_spent = true,
            Action::Return(ref message) => self.entry(message.item()).try_again(),
            Action::Finished { run, .. } | Action::Left { run } => _ = self.runs.remove(&run),
            Action::End { ref work, ref outcome, .. } if work.message().is_some() => {
                self.end(work.item(), outcome, sim)?
            }
            _ => {}
        }
        self.replies.observe(step, happening, self.outlet, sim)
    }

    pub(super) fn after(
        &mut self,
        step: &Step,
        before: &[SessionStatus],
        after: &[SessionStatus],
        sim: &Sim,
    ) -> Checked {
        self.replies.forget_deleted(sim);
        let Some(disk) = sim.disk() else { return Ok(()) };
        let is_cancel = matches!(step, Step::Cancel { .. } | Step::Stop { .. });
        if is_cancel && sim.machine().is_closed() {
            // This receipt comes at once, ahead of those that wait for the last commit.
            check!("P8", self.receipts.pop() == Some(Receipt::Unknown), "a cancel is acknowledged after the close");
        } else if is_cancel {
            let is_left = |item: &ItemId| all_items(after).any(|other| other == *item);
            let waited = before.iter().flat_map(|session| &session.waiting).map(|waiting| waiting.subject.item);
            self.cancels.push_back(waited.filter(|item| !is_left(item)).collect());
        }
        for receipt in std::mem::take(&mut self.receipts) {
            let dropped = self.cancels.pop_front().unwrap_or_default();
            for item in dropped.into_iter().filter(|_| receipt == Receipt::Stored) {
                check!("P8", !disk.has_message(item), "the cancel of {item} is acknowledged, and it is still stored");
            }
        }
        if let Step::Restart { .. } = step {
            for (&item, entry) in &mut self.messages {
                check!("P8", !entry.is_over || !disk.has_message(item), "{item} has ended, and is still stored");
                // Its outcome may have been stored just before the crash, and told to nobody.
                if entry.is_acknowledged && !entry.is_over && !disk.has_message(item) {
                    let leaves_no_trace = entry.arrived + self.shortest_window.unwrap_or_default() <= sim.now();
                    check!("P8", disk.has_ended(item) || leaves_no_trace, "{item} was acknowledged, and is lost");
                    entry.is_over = true;
                }
            }
        }
        Ok(())
    }

    pub(super) fn check_all_ended(&self, sim: &Sim) -> Checked {
        for (item, entry) in &self.messages {
            check!("P2", !entry.is_acknowledged || entry.is_over || entry.is_kept, "{item} has no outcome");
        }
        check!("P5", sim.disk().is_none_or(|disk| disk.rows() == 0), "the store keeps what has ended");
        self.replies.check_all_said(sim)
    }

    fn entry(&mut self, item: ItemId) -> &mut Entry {
        self.messages.get_mut(&item).expect("an action names a message that was sent")
    }

    fn start(&mut self, run: RunId, session: Option<&str>, parent: Option<RunId>) -> Checked {
        let overlaps = |other: &Run| session.is_some() && other.session.as_deref() == session && other.depth == 0;
        check!(
            "P1",
            parent.is_some() || !self.runs.values().any(overlaps),
            "run {run} overlaps another in its session"
        );
        let depth = parent.map_or(0, |parent| self.runs.get(&parent).map_or(0, |parent| parent.depth) + 1);
        self.runs.insert(run, Run { session: session.map(Name::from), depth });
        Ok(())
    }

    fn hand_over(&mut self, run: RunId, batch: &Batch) -> Checked {
        for item in batch.items() {
            let entry = self.entry(item);
            check!("P8", !entry.is_over, "{item} reaches the agent after its refusal or its end");
            check!("P3", !std::mem::replace(&mut entry.is_spent, true), "{item} reaches the agent twice");
            (entry.is_kept, entry.run) = (false, Some(run));
        }
        Ok(())
    }

    fn end(&mut self, item: ItemId, outcome: &Outcome, sim: &Sim) -> Checked {
        let entry = self.entry(item);
        let is_refusal = matches!(outcome, Outcome::Dropped(DropReason::Store));
        check!("P8", !(is_refusal && entry.is_acknowledged), "{item} was acknowledged, and is refused");
        // A receipt can have said so first.
        check!("P2", !entry.is_over || is_refusal || !entry.is_admitted, "{item} ends twice");
        entry.is_kept =
            matches!(outcome, Outcome::Deferred | Outcome::Interrupted) || (is_refusal && entry.is_in_doubt);
        entry.is_over = !entry.is_kept;
        let is_stored = sim.disk().is_some_and(|disk| disk.has_message(item));
        check!("P8", !entry.is_over || !is_stored, "{item} is said to have ended, and is still stored");
        Ok(())
    }
}

impl Entry {
    fn try_again(&mut self) {
        self.is_spent = false;
    }
}

fn all_items(sessions: &[SessionStatus]) -> impl Iterator<Item = ItemId> {
    sessions.iter().flat_map(|session| {
        let in_runs = session.runs.iter().flat_map(|run| run.items.iter().chain(&run.unconfirmed));
        in_runs.chain(session.waiting.iter().map(|waiting| &waiting.subject)).map(|subject| subject.item)
    })
}
