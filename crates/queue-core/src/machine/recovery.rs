//! Messages that an agent may have seen when its process or worker died: they are kept for the host to decide.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::Machine;
use super::closing::Phase;
use super::finish::Cause;
use crate::state::{Entry, Gated, Timer};
use crate::{Action, DropReason, Fault, ItemId, Message, Outcome, Recovery, ReplyId, ReplyKind, Requester, Unanswered};

const TIME_TO_RECOVER: Duration = Duration::from_millis(500);

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    /// The interrupted messages, oldest first.
    pub fn interrupted(&self) -> impl Iterator<Item = &Arc<Message<P>>> {
        self.interrupted_after(ItemId(0))
    }

    /// The same, from the first with a higher number than `item`.
    pub fn interrupted_after(&self, item: ItemId) -> impl Iterator<Item = &Arc<Message<P>>> {
        self.interrupted.after(item).filter_map(|entry| entry.work.message())
    }

    /// Whether nothing starts until the host has decided about interrupted messages, or sent
    /// [`Event::Recovered`](crate::Event::Recovered).
    pub fn awaits_recovery(&self) -> bool {
        self.interrupted.awaits_decision()
    }

    /// A message's run has been interrupted, or `is_cut_off` by a shutdown.
    pub(super) fn set_aside_interrupted(&mut self, mut entry: Entry<P, T>, cause: Cause, is_cut_off: bool) {
        if entry.ends_if_interrupted() {
            return self.end(entry, Outcome::Interrupted, None, None);
        }
        entry.standing.interrupted = true;
        entry.standing.burst = None;
        self.cx.journal.record_standing(&entry);
        // After a shutdown the next start decides, and tells its sender.
        self.keep_interrupted(entry, if is_cut_off { Cause::Restart } else { cause });
    }

    /// After a restart its sender is told only once the host has decided not to retry it.
    pub(super) fn keep_interrupted(&mut self, mut entry: Entry<P, T>, cause: Cause) {
        let is_undecided = cause == Cause::Restart;
        let reply = if is_undecided { None } else { self.tell_of_interruption(&mut entry) };
        let (work, tag) = (entry.work.clone(), entry.tag.clone());
        self.interrupted.insert(entry, is_undecided);
        self.gate(Gated::Action(Action::End { work, tag, outcome: Outcome::Interrupted, output: None, reply }));
    }

    fn tell_of_interruption(&mut self, entry: &mut Entry<P, T>) -> Option<ReplyId> {
        if std::mem::replace(&mut entry.standing.told, true) {
            return None;
        }
        self.cx.journal.record_standing(entry);
        let message = entry.work.message().filter(|message| self.has_chat(message))?;
        Some(self.notices.add(message, Unanswered::of(&Outcome::Interrupted)?, &mut self.cx))
    }

    pub(super) fn time_recovery(&mut self) {
        if self.host.has_timed_recovery && self.awaits_recovery() {
            self.cx.timers.set(self.cx.now + TIME_TO_RECOVER, Timer::Recovery);
        }
    }

    pub(super) fn recover(&mut self, decisions: Vec<(ItemId, Recovery)>) {
        if matches!(self.phase, Phase::ShuttingDown { .. } | Phase::Closed) {
            return;
        }
        let decisions = BTreeMap::from_iter(decisions);
        for (&item, &decision) in &decisions {
            let Some(session) = self.interrupted.get(item).and_then(|entry| entry.work.session_name().cloned()) else {
                continue;
            };
            let is_retried = |other: &ItemId| decisions.get(other) == Some(&Recovery::Retry);
            if decision == Recovery::Retry && self.interrupted_with(item).iter().all(is_retried) {
                let _ = self.retry(&session, &Requester::ADMIN, item);
            }
        }
        for (&item, _) in decisions.iter().filter(|&(_, &decision)| decision == Recovery::Discard) {
            if let Some(session) = self.interrupted.get(item).and_then(|entry| entry.work.session_name().cloned()) {
                let _ = self.discard(&session, &Requester::ADMIN, item);
            }
        }
        while let Some(mut entry) = self.interrupted.pop_undecided() {
            self.tell_of_interruption(&mut entry);
            self.interrupted.insert(entry, false);
        }
    }

    pub(super) fn retry(&mut self, session: &str, by: &Requester, item: ItemId) -> Result<ReplyKind, Fault> {
        if self.phase.is_closing() {
            return Err(Fault::Refused(DropReason::Shutdown));
        }
        if self.is_being_retried(session, by, item) {
            return Ok(ReplyKind::Retried);
        }
        self.check_interrupted(session, by, item)?;
        for item in self.interrupted_with(item) {
            let mut entry = self.interrupted.remove(item).expect("it is listed as interrupted");
            // It waits anew, so that it does not expire for the time that it lay interrupted.
            entry.standing.since = self.cx.now;
            self.line_up_again(entry);
        }
        self.refresh_named(session);
        Ok(ReplyKind::Retried)
    }

    /// `item`, and the other interrupted messages of its run.
    fn interrupted_with(&self, item: ItemId) -> Vec<ItemId> {
        let entry = self.interrupted.get(item).expect("it is listed as interrupted");
        let run_of = |other| self.interrupted.get(other).and_then(|entry| entry.standing.interrupted_run);
        let mut items = self.interrupted.in_session(entry.work.session_name().expect("a message has a session"));
        items.retain(|&other| other == item || (run_of(other).is_some() && run_of(other) == run_of(item)));
        items
    }

    /// Whether `item` has gone back to its session, as with another message of its run.
    fn is_being_retried(&self, session: &str, by: &Requester, item: ItemId) -> bool {
        self.sessions.find(session).is_some_and(|key| {
            let in_runs = self.sessions[key].runs.iter().flat_map(|&run| self.runs[run].all_entries());
            let mut entries = in_runs.chain(self.sessions[key].line.iter());
            entries.any(|entry| entry.item() == item && entry.standing.restarts > 0 && by.may_cancel(&entry.work))
        })
    }

    /// Puts an interrupted message ahead of all that arrived after it.
    pub(super) fn line_up_again(&mut self, mut entry: Entry<P, T>) {
        entry.standing.interrupted = false;
        entry.standing.told = false;
        entry.standing.restarts = entry.standing.restarts.saturating_add(1);
        self.cx.journal.record_standing(&entry);
        let key = self.sessions.open(entry.work.session_name());
        let session = self.sessions.change(key);
        session.last_join = session.last_join.max(entry.standing.since);
        let later = session.line.iter().position(|other| !other.is_child() && other.item() > entry.item());
        session.line.insert(later.unwrap_or(session.line.len()), entry, &mut self.cx);
    }

    pub(super) fn discard(&mut self, session: &str, by: &Requester, item: ItemId) -> Result<ReplyKind, Fault> {
        self.check_interrupted(session, by, item)?;
        // Its sender hears of it all the same.
        let mut entry = self.interrupted.remove(item).expect("it has just been found");
        self.tell_of_interruption(&mut entry);
        self.forget_interrupted(entry);
        Ok(ReplyKind::Discarded)
    }

    pub(super) fn delete_interrupted(&mut self, item: ItemId) {
        let entry = self.interrupted.remove(item).expect("it is interrupted");
        self.forget_interrupted(entry);
    }

    /// It has already had its outcome.
    fn forget_interrupted(&mut self, entry: Entry<P, T>) {
        let (work, _) = self.let_go(entry);
        let message = work.message().expect("only messages are interrupted");
        self.cx.journal.delete_message(message.item);
        self.history.close(message, &Outcome::Interrupted, None, None, &self.resolver.settings, &mut self.cx);
        self.cx.release(message.clone());
    }

    fn check_interrupted(&self, session: &str, by: &Requester, item: ItemId) -> Result<(), Fault> {
        let entry = self.interrupted.get(item).filter(|entry| entry.work.session() == Some(session));
        if by.may_cancel(&entry.ok_or(Fault::NotInterrupted)?.work) { Ok(()) } else { Err(Fault::NotYours) }
    }
}
