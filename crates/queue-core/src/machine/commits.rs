//! What waits for a commit, and what follows when one fails.
//!
//! After a failure nothing goes on that rests on the store: runs that were about to start are taken back, and so are
//! messages on their way to a run. Every message that the store has yet to get is refused, so that its sender can try
//! again. All other changes stay, and are tried again with the next commit.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::Machine;
use crate::state::{Entry, Gated, Timer, Unstored};
use crate::store::{Changes, CommitDue, CommitResult};
use crate::{Action, DropReason, Handover, ItemId, Outcome, Receipt, Time};

/// A store that leaves a commit or a lookup unanswered for this long is reported as stalled.
const STALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(super) struct Stall {
    deadline: Option<Time>,
    is_reported: bool,
}

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// Whether the store has left a commit or a lookup unanswered for 10 seconds.
    pub fn is_store_stalled(&self) -> bool {
        self.stall.is_reported
    }

    pub(super) fn watch_store(&mut self) {
        let is_waiting = self.cx.journal.is_waiting_for_store() || !self.unchecked.is_empty();
        if !is_waiting || self.cx.journal.is_failing() {
            self.clear_stall();
        } else if self.stall.deadline.is_none() {
            self.cx.timers.reset(&mut self.stall.deadline, Some(self.cx.now + STALL_TIMEOUT), Timer::StoreStall);
        }
    }

    pub(super) fn clear_stall(&mut self) {
        self.stall.is_reported = false;
        self.cx.timers.reset(&mut self.stall.deadline, None, Timer::StoreStall);
    }

    pub(super) fn report_stall(&mut self) {
        self.stall.is_reported = true;
        self.cx.emit(Action::StoreStalled(STALL_TIMEOUT));
    }
    /// How soon to call [`begin_commit`](Self::begin_commit).
    pub fn commit_due(&self) -> CommitDue {
        self.cx.journal.commit_due(&self.cx.numbers)
    }

    /// The next batch for the store, if a commit is due. Report its result before you ask for another.
    pub fn begin_commit(&mut self) -> Option<Arc<Changes<P>>> {
        if self.commit_due() == CommitDue::No {
            return None;
        }
        self.record_runs_and_notices();
        self.workers.close_filling();
        Some(self.cx.journal.begin(&self.cx.numbers))
    }

    /// Whether the last commit, which follows [`Event::Close`](crate::Event::Close), has had its result.
    pub fn has_finished_with_store(&self) -> bool {
        self.cx.journal.has_finished()
    }

    pub(super) fn record_runs_and_notices(&mut self) {
        for id in self.cx.journal.take_changed_runs() {
            let record = self.runs.get(id).filter(|run| run.lead().message().is_some()).map(|run| run.record());
            self.cx.journal.record(|changes| _ = changes.runs.insert(id, record));
        }
        self.notices.record(&mut self.cx);
    }

    /// Has `gated` happen once all changes so far are stored.
    pub(super) fn gate(&mut self, gated: Gated<P, T>) {
        if let Some(gated) = self.cx.journal.gate(gated) {
            self.pass(gated);
        }
    }

    pub(super) fn give_receipt(&mut self, tag: T, about: Option<ItemId>) {
        self.gate(Gated::Receipt { tag, about });
    }

    /// Once the queue has closed, changes are no longer recorded, so nothing can be promised about them.
    pub(super) fn sync(&mut self, tag: T) {
        if self.is_closed() && self.cx.journal.has_store() {
            self.cx.emit(Action::Receipt { tag, receipt: Receipt::Unknown });
        } else if !self.unchecked.cancelled.is_empty() {
            self.unchecked.pending_syncs.push(tag);
        } else {
            self.give_receipt(tag, None);
        }
    }

    fn pass(&mut self, gated: Gated<P, T>) {
        if self.cx.journal.is_failing() {
            return self.pass_unstored(gated);
        }
        match gated {
            Gated::Action(Action::Forget { session }) => {
                self.start_forgetting(&session);
                self.cx.emit(Action::Forget { session });
            }
            Gated::Action(action) => self.cx.emit(action),
            Gated::Start(run) => _ = self.announce(run),
            Gated::Take(take) => self.answer_take(take),
            Gated::Handover { run, items, handover } => self.send(run, items, handover),
            Gated::Replies(take, attempts) => self.hand_to_bridge(take, attempts),
            Gated::Reply(reply) => self.outbox.stored(reply, &mut self.cx),
            Gated::Receipt { tag, .. } => self.cx.emit(Action::Receipt { tag, receipt: Receipt::Stored }),
        }
    }

    /// The last commit has failed. Those who wait are told what the next start will find.
    fn pass_unstored(&mut self, gated: Gated<P, T>) {
        match gated {
            Gated::Action(Action::End { work, tag, outcome, output, .. }) => {
                let outcome = match outcome {
                    Outcome::Ran { .. } => Outcome::Interrupted,
                    Outcome::Dropped(reason) if reason != DropReason::Store => Outcome::Deferred,
                    outcome => outcome,
                };
                self.cx.emit(Action::End { work, tag, outcome, output: None, reply: None });
                self.cx.actions.extend(output.map(Action::Release));
            }
            Gated::Receipt { tag, .. } => self.cx.emit(Action::Receipt { tag, receipt: Receipt::Unknown }),
            Gated::Action(_)
            | Gated::Start(_)
            | Gated::Take(_)
            | Gated::Handover { .. }
            | Gated::Reply(_)
            | Gated::Replies(..) => {}
        }
    }

    pub(super) fn committed(&mut self, result: CommitResult) {
        self.clear_stall();
        if result == CommitResult::Done {
            return self.commit_done();
        }
        let Some((changes, in_batch)) = self.cx.journal.take_back() else { return };
        self.cx.release(changes);
        let (unstored, doubtful) = match result {
            CommitResult::Rejected(items) if !items.is_empty() => {
                let items = BTreeSet::from_iter(items);
                self.cx.journal.leave_out(&items);
                self.refuse_deferred(&items);
                (in_batch.into_iter().filter(|arrival| items.contains(&arrival.item)).collect(), BTreeSet::new())
            }
            CommitResult::Unknown => (self.cx.journal.fail(), in_batch.iter().map(|arrival| arrival.item).collect()),
            _ => (self.cx.journal.fail(), BTreeSet::new()),
        };
        self.undo_starts_and_handovers();
        let refused = unstored.iter().filter_map(|arrival| self.take_unstored(arrival)).collect();
        self.refuse_unstored(refused, &doubtful);
        if self.cx.journal.has_finished() {
            let changes = self.cx.journal.give_up();
            for mut gated in self.cx.journal.ungate(|_| true) {
                // An answer that was handed back too late ends as a command does, but unlike one it has been stored.
                if let Gated::Action(Action::End { work, outcome: outcome @ Outcome::Command(_), .. }) = &mut gated
                    && changes.messages.contains_key(&work.item())
                {
                    *outcome = Outcome::Deferred;
                }
                self.pass(gated);
            }
            self.cx.release(changes);
        } else if self.cx.journal.keeps_failing() {
            for receipt in self.cx.journal.ungate(|gated| matches!(gated, Gated::Receipt { .. })) {
                self.pass(receipt);
            }
        }
    }

    fn commit_done(&mut self) {
        let was_failing = self.cx.journal.is_failing();
        let Some((changes, mut gated)) = self.cx.journal.succeed() else { return };
        self.history.note_stored(&changes.ids, &self.resolver.settings);
        self.cx.release(changes);
        if was_failing {
            self.settle_doubts(&mut gated);
            // Pushes have been held back.
            for (_, run) in self.runs.iter() {
                self.sessions.change(run.session);
            }
        }
        for gated in gated {
            self.pass(gated);
        }
    }

    /// The messages that a commit of unknown result may have stored have now been deleted for certain.
    fn settle_doubts(&mut self, gated: &mut Vec<Gated<P, T>>) {
        let mut refused = BTreeSet::new();
        for gated in gated.iter() {
            if let Gated::Action(Action::End { work, outcome: Outcome::Dropped(DropReason::Store), .. }) = gated
                && let Some(message) = work.message()
            {
                self.history.withdraw(message);
                refused.insert(message.item);
            }
        }
        let receipts = gated.extract_if(.., |gated| gated.is_receipt_about(&refused)).collect();
        self.deny(receipts);
        self.deny_receipts(&refused);
    }

    fn undo_starts_and_handovers(&mut self) {
        let is_undone =
            |gated: &Gated<P, T>| matches!(gated, Gated::Start(_) | Gated::Take(_) | Gated::Handover { .. });
        // From the last, so that the first ends up in front.
        for gated in self.cx.journal.ungate(is_undone).into_iter().rev() {
            match gated {
                Gated::Start(run) if self.runs.get(run).is_some() => self.unstart(run),
                Gated::Take(take) => {
                    if let Some(request) = self.undo_take(take) {
                        self.workers.ask(take, request);
                    }
                }
                Gated::Handover { run, items, handover: Handover::Answer } => {
                    for answer in self.withhold(run, items) {
                        self.restore_pending_answer(run, answer);
                    }
                }
                Gated::Handover { run, items, .. } => {
                    let steers = self.withhold(run, items);
                    self.put_in_front(steers.into_iter().map(|entry| (entry, None)).collect());
                }
                _ => {}
            }
        }
    }

    /// Takes a message out of wherever it waits, unless it has already ended.
    fn take_unstored(&mut self, arrival: &Unstored) -> Option<Entry<P, T>> {
        if let Some(answer) = self.take_pending_answer(&arrival.session, arrival.item) {
            return Some(answer);
        }
        let key = self.sessions.find(&arrival.session)?;
        let index = self.sessions[key].line.position(arrival.item)?;
        Some(self.take_out(key, index))
    }

    /// A `doubtful` one may be in the store, so it is refused only once a later commit has deleted it. Until then its
    /// id stays taken, and a redelivery shares its fate.
    fn refuse_unstored(&mut self, entries: Vec<Entry<P, T>>, doubtful: &BTreeSet<ItemId>) {
        let certain = entries.iter().map(|entry| entry.item()).filter(|item| !doubtful.contains(item)).collect();
        self.deny_receipts(&certain);
        for entry in entries {
            let (work, tag) = self.let_go(entry);
            let message = work.message().expect("only messages are stored").clone();
            self.cx.journal.delete_message(message.item);
            let end =
                Action::End { work, tag, outcome: Outcome::Dropped(DropReason::Store), output: None, reply: None };
            if certain.contains(&message.item) {
                self.history.withdraw(&message);
                self.cx.emit(end);
            } else {
                self.gate(Gated::Action(end));
            }
            if let Some(parent) = message.parent() {
                self.waiting_child_gone(parent, message.item);
            }
        }
    }

    /// These were to be left in the store for the next start, and it cannot take them.
    fn refuse_deferred(&mut self, items: &BTreeSet<ItemId>) {
        let deferred_item = |gated: &Gated<P, T>| match gated {
            Gated::Action(Action::End { work, outcome: Outcome::Deferred, .. }) => Some(work.item()),
            _ => None,
        };
        let ends = self.cx.journal.ungate(|gated| deferred_item(gated).is_some_and(|item| items.contains(&item)));
        self.deny_receipts(&ends.iter().filter_map(deferred_item).collect());
        for gated in ends {
            if let Gated::Action(Action::End { work, tag, .. }) = gated {
                let outcome = Outcome::Dropped(DropReason::Store);
                self.cx.emit(Action::End { work, tag, outcome, output: None, reply: None });
            }
        }
    }

    fn deny_receipts(&mut self, refused: &BTreeSet<ItemId>) {
        let receipts = self.cx.journal.ungate(|gated| gated.is_receipt_about(refused));
        self.deny(receipts);
    }

    fn deny(&mut self, receipts: Vec<Gated<P, T>>) {
        for gated in receipts {
            if let Gated::Receipt { tag, .. } = gated {
                self.cx.emit(Action::Receipt { tag, receipt: Receipt::NotStored });
            }
        }
    }
}
