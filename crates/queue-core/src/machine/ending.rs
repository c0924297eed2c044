//! The ways out for a message or task that was taken on. Each leaves by one of them, once.

use std::sync::Arc;

use super::Machine;
use crate::state::{Entry, EntryData, Gated, SessionKey};
use crate::{Action, DropReason, Message, Outcome, Output, ReplyId, Unanswered, Work};

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// Gives it its outcome, and its sender a notice if nobody asked for that. The store forgets it.
    pub(super) fn end(&mut self, entry: Entry<P, T>, outcome: Outcome, output: Option<Output>, reply: Option<ReplyId>) {
        let is_an_answer = entry.standing.answered.is_some();
        let (work, tag) = self.let_go(entry);
        let Work::Message(message) = work else {
            return self.cx.emit(Action::End { work, tag, outcome, output, reply });
        };
        let why = Unanswered::of(&outcome).filter(|_| self.has_chat(&message) && !is_an_answer);
        let reply = why.map(|why| self.notices.add(&message, why, &mut self.cx)).or(reply);
        self.record_end(message, tag, outcome, output, reply);
    }

    /// Has the store keep the outcome in place of the message, and reports it once that is committed.
    fn record_end(
        &mut self,
        message: Arc<Message<P>>,
        tag: T,
        outcome: Outcome,
        output: Option<Output>,
        reply: Option<ReplyId>,
    ) {
        self.cx.journal.delete_message(message.item);
        if outcome == Outcome::Dropped(DropReason::Full) {
            self.history.withdraw(&message);
        } else {
            let lease_started =
                if let Outcome::Ran { run, .. } = outcome { self.workers.finished_lease(run) } else { None };
            self.history.close(&message, &outcome, reply, lease_started, &self.resolver.settings, &mut self.cx);
        }
        self.gate(Gated::Action(Action::End { work: Work::Message(message), tag, outcome, output, reply }));
    }

    /// Hands back a message that the store keeps for the next start.
    pub(super) fn defer(&mut self, entry: Entry<P, T>) {
        let (work, tag) = self.let_go(entry);
        if let Some(message) = work.message().filter(|_| !self.is_closed()) {
            self.deferred.push(message.clone(), tag.clone());
        }
        self.gate(Gated::Action(Action::End { work, tag, outcome: Outcome::Deferred, output: None, reply: None }));
    }

    /// Deletes what is `wanted` of a session's deferred messages after all, and says how many.
    pub(super) fn drop_deferred(
        &mut self,
        session: &str,
        reason: DropReason,
        wanted: impl Fn(&Message<P>) -> bool,
    ) -> usize {
        let dropped = if self.is_closed() { Vec::new() } else { self.deferred.extract(session, wanted) };
        let count = dropped.len();
        for (message, tag) in dropped {
            self.record_end(message, tag, Outcome::Dropped(reason), None, None);
        }
        count
    }

    /// Frees the room that it took.
    #[expect(clippy::boxed_local, reason = "entries are always boxed")]
    pub(super) fn let_go(&mut self, entry: Entry<P, T>) -> (Work<P>, T) {
        self.cx.room.refund(entry.work.owner_name(), entry.usage());
        let EntryData { work, tag, superseded, mode, .. } = *entry;
        if mode.is_none() {
            self.tasks_and_children.remove(&work.item());
        }
        if let Some(earlier) = superseded {
            self.cx.release(earlier);
        }
        (work, tag)
    }

    /// Drops an entry that has been taken out of a line, or out of a run that never took it.
    pub(super) fn drop_entry(&mut self, entry: Entry<P, T>, reason: DropReason) {
        let item = entry.item();
        let parent = entry.work.parent();
        if reason == DropReason::Shutdown && self.cx.journal.has_store() && entry.message().is_some() {
            self.defer(entry);
        } else {
            self.end(entry, Outcome::Dropped(reason), None, None);
        }
        if let Some(parent) = parent {
            self.waiting_child_gone(parent, item);
        }
    }

    /// Drops what is `wanted` of a session's line.
    pub(super) fn drop_waiting(
        &mut self,
        key: SessionKey,
        reason: DropReason,
        wanted: impl FnMut(&Entry<P, T>) -> bool,
    ) {
        let line = &mut self.sessions.change(key).line;
        let dropped = line.extract(&mut self.cx, wanted);
        // What is deferred keeps its own count.
        for gone in dropped.iter().filter(|_| reason != DropReason::Shutdown) {
            line.pass_on_omitted(gone, gone.standing.omitted, &mut self.cx);
        }
        for gone in dropped {
            self.drop_entry(gone, reason);
        }
    }

    /// Takes the entry at `index` out of a session's line, for good.
    pub(super) fn take_out(&mut self, key: SessionKey, index: usize) -> Entry<P, T> {
        let line = &mut self.sessions.change(key).line;
        let gone = line.remove(index, &mut self.cx);
        line.pass_on_omitted(&gone, gone.standing.omitted, &mut self.cx);
        gone
    }
}
