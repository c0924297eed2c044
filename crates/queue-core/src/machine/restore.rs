//! Rebuilds the queue from a store.
//!
//! Everything is put back as it was, the runs too. Then each run that no worker can still hold is ended, by the same
//! rules as a run whose worker has vanished.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use std::vec::Drain;

use super::Machine;
use super::commands::override_usage;
use super::finish::Cause;
use super::schedule::wanted_by;
use crate::state::{Entry, EntryData, Run, Workers};
use crate::store::{Fact, FactKey, Resolution, Snapshot, Standing, StoredRun, Write};
use crate::{
    AbortReason, Action, Batch, Body, Delivery, DropReason, ItemId, Kind, Message, Name, Outcome, Reply, RunId, Time,
    Unanswered, Work,
};

/// A stored wait that ends later than this from now was written by a wrong clock.
const LONGEST_WAIT: Duration = Duration::from_hours(24);

/// The stored messages that have yet to be put anywhere.
type Loose<P, T> = BTreeMap<ItemId, Entry<P, T>>;

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// Takes over what a store holds, and from then on gathers its changes. Call it once, before any event.
    ///
    /// The stored times must be on the same scale as `now`, such as milliseconds since 1970. Any that lie
    /// ahead count as `now`. Every restored message gets a copy of `tag`. If it then
    /// [`awaits_recovery`](Self::awaits_recovery), send [`Event::Recovered`](crate::Event::Recovered) when you have
    /// retried or discarded what you will.
    #[must_use = "an action that is not carried out loses a message or leaves a run hanging"]
    pub fn restore(&mut self, now: Time, snapshot: Snapshot<P>, tag: T) -> Drain<'_, Action<P, T>> {
        let Snapshot { messages, mut runs, replies, facts, ids } = snapshot;
        self.cx.now = now;
        let reply_floor = std::mem::take(&mut self.cx.numbers.reply);
        if let Some((_, Fact::Numbers(numbers))) = facts.iter().find(|(key, _)| *key == FactKey::Numbers) {
            self.cx.numbers = *numbers;
        }
        self.cx.journal.open(self.cx.numbers);
        for record in ids.iter().map(|logged| &logged.record) {
            if let Some(((run, _), lease_started)) = record.run.zip(record.lease_started) {
                self.workers.record_finished(run, lease_started);
            }
        }
        self.history.restore(ids, &facts, &self.resolver.settings, &self.cx);
        self.cx.numbers.reply = self.cx.numbers.reply.max(reply_floor);
        self.history.prune(&self.resolver.settings, &mut self.cx);
        let resets: Vec<_> = facts.into_iter().filter_map(|(key, fact)| self.restore_fact(key, fact)).collect();

        let entries =
            messages.into_iter().map(|(message, standing)| self.restore_entry(message, standing, tag.clone()));
        let mut loose: Loose<P, T> = entries.map(|entry| (entry.item(), entry)).collect();
        runs.sort_by_key(|&(id, _)| id);
        let aborts: Vec<_> = runs.into_iter().filter_map(|(id, run)| self.restore_run(id, run, &mut loose)).collect();
        self.restore_replies(replies);
        self.restore_lines(loose);
        for &(id, _) in &aborts {
            self.await_worker(id);
        }
        for (id, reason) in aborts {
            if let Some(reason) = reason {
                self.abort(id, reason);
            }
            if !self.runs[id].is_announced {
                self.finish(id, Cause::Restart, false);
            }
        }
        for session in resets {
            self.restore_reset(session);
        }
        self.time_recovery();
        // Again from the start, so that sessions join their lanes in their order of arrival.
        while self.sessions.pop_marked().is_some() {}
        self.refresh_all();
        self.conclude()
    }

    /// Gives the session, if it is a reset. That must wait until its runs are dealt with.
    fn restore_fact(&mut self, key: FactKey, fact: Fact) -> Option<Name> {
        match (key, fact) {
            (FactKey::Override(session, owner), Fact::Overrides(overrides)) => {
                self.cx.room.charge(owner.as_ref(), override_usage(&session, owner.as_ref()));
                self.resolver.store(session, owner, overrides);
            }
            (FactKey::Hold(hold), _) => self.holds.restore(hold, &mut self.cx),
            (FactKey::Pause(paused), Fact::Until(until)) => {
                self.set_pause(paused, until.min(self.cx.now + LONGEST_WAIT))
            }
            (FactKey::Memo(session, agent), Fact::Memo { text, owner }) => {
                self.memos.restore((session, agent), text, owner, &mut self.cx);
            }
            (FactKey::LostRun(run), _) => self.cx.journal.record_fact(FactKey::LostRun(run), None),
            (FactKey::Reset(session), _) => return Some(session),
            _ => {}
        }
        None
    }

    fn restore_reset(&mut self, session: Name) {
        if self.workers.take_the_turns {
            self.resets.restore(session);
        } else {
            let key = self.sessions.open(Some(&session));
            self.resets.begin(&session, key, &mut self.cx);
        }
    }

    fn restore_replies(&mut self, mut replies: Vec<(Reply<P>, Delivery)>) {
        let now = self.cx.now;
        replies.sort_by_key(|(reply, _)| reply.id);
        for (mut reply, mut delivery) in replies {
            let is_listed_or_held = delivery.undelivered || delivery.lease.is_some();
            if reply.kind() == Kind::Question && !is_listed_or_held && !self.is_question_open(reply.id) {
                self.cx.journal.record_reply(reply.id, || Write::Delete);
                self.cx.release(Arc::new(reply));
                continue;
            }
            reply.made = reply.made.min(now);
            delivery.resent = delivery.resent.map(|resent| resent.min(now));
            delivery.not_before = delivery.not_before.filter(|&next| next <= now + LONGEST_WAIT);
            let is_pending_notice = reply.kind() == Kind::Notice && !delivery.undelivered && !delivery.seen;
            if reply.kind() == Kind::Answer && reply.output.is_none() {
                let lost = reply.answers.len().try_into().unwrap_or(u32::MAX);
                reply.body = Body::Notice(Unanswered { lost, ..Unanswered::default() });
                reply.output_bytes = 0;
            }
            let reply = if is_pending_notice { self.notices.restore(reply, &mut self.cx) } else { Some(reply) };
            if let Some(reply) = reply {
                self.outbox.restore(Arc::new(reply), delivery, &mut self.cx);
            }
        }
    }

    fn restore_entry(&mut self, message: Arc<Message<P>>, standing: Standing, tag: T) -> Entry<P, T> {
        self.history.open(&message);
        let mut entry = EntryData::new(Work::Message(message), tag, self.cx.now);
        entry.standing = Standing { since: standing.since.min(self.cx.now), ..standing };
        entry.mode = self.resolver.mode_of(&entry.work);
        self.cx.room.charge(entry.work.owner_name(), entry.usage());
        entry
    }

    /// Gives the run, and why it is to be aborted. A run none of whose messages is left is deleted.
    fn restore_run(
        &mut self,
        id: RunId,
        stored: StoredRun,
        loose: &mut Loose<P, T>,
    ) -> Option<(RunId, Option<AbortReason>)> {
        let first_batch: smallvec::SmallVec<_, 2> =
            stored.messages.iter().filter_map(|item| loose.remove(item)).collect();
        let Some(first) = first_batch.first() else {
            self.cx.journal.run_changed(id);
            return None;
        };
        let key = self.sessions.open(first.work.session_name());
        let slot = self.lanes.occupy(wanted_by(first, self.workers.take_the_turns), &self.resolver.settings);
        let mut run = Run::new(key, slot, first_batch, self.cx.now);
        run.entries.extend(stored.later.iter().filter_map(|item| loose.remove(item)));
        let lead = run.lead().message().expect("only messages are stored").clone();
        run.parent = stored.parent.or(run.parent).filter(|&parent| self.runs.get(parent).is_some());
        if lead.parent().is_some() {
            self.tasks_and_children.insert(lead.item, key);
        }
        if let Some(parent) = run.parent {
            self.child_started(parent, lead.item, id);
        }
        let is_orphan = lead.parent().is_some() && run.parent.is_none();
        run.rare_mut().preview_pieces = stored.preview_pieces;
        if let Some(leased) = stored.lease.filter(|_| self.workers.take_the_turns) {
            // The lease keeps its own time, which is part of the turn's name.
            run.started = leased.started.min(self.cx.now);
            run.activity = stored.activity;
            run.has_acted = stored.has_acted;
            run.rare_mut().calls = stored.calls.into();
            run.lease = Some(self.workers.lease(id, lead.agent().into(), leased));
        }
        let is_leased = run.lease.is_some();
        self.sessions.change(key).runs.push(id);
        self.runs.insert(id, run);
        for mut question in stored.questions.into_iter().filter(|_| is_leased) {
            question.asked = question.asked.min(self.cx.now);
            let resolution = question.resolution;
            self.open_question(id, question);
            if let Some(Resolution::Answered(item)) = resolution
                && let Some(index) = self.runs[id].entries.iter().position(|entry| entry.item() == item)
            {
                let answer = self.runs[id].entries.remove(index);
                self.restore_pending_answer(id, answer);
            }
        }
        Some((id, stored.abort.or(is_orphan.then_some(AbortReason::Parent))))
    }

    fn restore_lines(&mut self, loose: Loose<P, T>) {
        let (interrupted, mut waiting): (Vec<_>, Vec<_>) =
            loose.into_values().partition(|entry| entry.standing.interrupted);
        waiting.sort_by_key(|entry| (!entry.is_child(), entry.standing.rank));
        for entry in waiting {
            self.restore_waiting(entry);
        }
        for entry in interrupted {
            if entry.ends_if_interrupted() {
                self.end(entry, Outcome::Interrupted, None, None);
            } else if !entry.standing.told && entry.standing.restarts < self.settings().retry_interrupted {
                self.line_up_again(entry);
            } else {
                self.keep_interrupted(entry, Cause::Restart);
            }
        }
    }

    fn restore_waiting(&mut self, entry: Entry<P, T>) {
        let parent = entry.work.parent();
        if parent.is_some_and(|parent| self.runs.get(parent).is_none()) {
            return self.end(entry, Outcome::Dropped(DropReason::Cancelled), None, None);
        }
        let key = self.sessions.open(entry.work.session_name());
        if let Some(parent) = parent {
            self.tasks_and_children.insert(entry.item(), key);
            self.runs[parent].rare_mut().waiting_children.insert(entry.item());
        }
        let session = self.sessions.change(key);
        session.last_join = session.last_join.max(entry.standing.since);
        session.line.insert(session.line.len(), entry, &mut self.cx);
    }

    /// If a worker holds the run, gives it its time to come back.
    fn await_worker(&mut self, id: RunId) {
        let run = &mut self.runs[id];
        let Some(lease) = &mut run.lease else { return };
        // The last process may have told the worker of it.
        lease.offers = 1;
        Workers::start_grace(id, lease, self.resolver.settings.lease, &mut self.cx);
        run.is_announced = true;
        self.cx.emit(Action::Detached { run: id, batch: Batch::lend(run.first_batch()), attempt: run.attempt() });
        self.recount_slot(id);
        self.arm_run_deadlines();
        self.arm_subagent_timeout(id);
    }
}
