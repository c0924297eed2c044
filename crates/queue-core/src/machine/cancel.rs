//! Cancelling one message or task, and stopping a session.

use super::Machine;
use crate::state::{Entry, SessionKey};
use crate::{
    AbortReason, Action, CancelError, Cancelled, DropReason, ItemId, Message, Name, Requester, RunId, StopReport,
    Target,
};

/// Where the target of a cancel was found.
#[derive(Clone, Copy)]
enum Found {
    Unchecked(ItemId),
    Deferred(ItemId),
    Waiting(SessionKey, usize),
    Started(RunId),
    HandedOver,
}

impl Target {
    fn names(&self, item: ItemId, id: Option<&Name>) -> bool {
        match self {
            Self::Id { id: wanted, .. } => id == Some(wanted),
            Self::Message { item: wanted, .. } | Self::Task(wanted) => item == *wanted,
        }
    }

    fn session(&self) -> Option<&Name> {
        match self {
            Self::Id { session, .. } | Self::Message { session, .. } => Some(session),
            Self::Task(_) => None,
        }
    }
}

impl<P: Send + Sync + 'static, T: Clone> Machine<P, T> {
    pub(super) fn cancel(&mut self, target: &Target, by: &Requester) {
        let answer = self.locate(target, by).and_then(|found| match found {
            Found::Unchecked(item) => {
                self.drop_unchecked(DropReason::Cancelled, |message| message.item == item);
                Ok(Cancelled::Dropped)
            }
            Found::Deferred(item) => {
                let session = target.session().ok_or(CancelError::NotFound)?;
                self.drop_deferred(session, DropReason::Cancelled, |message| message.item == item);
                Ok(Cancelled::Dropped)
            }
            Found::Waiting(key, index) => {
                self.cancel_waiting(key, index);
                Ok(Cancelled::Dropped)
            }
            Found::Started(run) => {
                self.abort(run, AbortReason::Cancel);
                Ok(Cancelled::Aborting(run))
            }
            Found::HandedOver => Err(CancelError::TooLate),
        });
        self.cx.emit(Action::Cancelled(answer));
    }

    pub(super) fn cancel_waiting(&mut self, key: SessionKey, index: usize) {
        let gone = self.take_out(key, index);
        self.drop_entry(gone, DropReason::Cancelled);
    }

    /// An id can repeat within a session, so this is the first match that the requester may cancel.
    fn locate(&self, target: &Target, by: &Requester) -> Result<Found, CancelError> {
        let key = match target {
            Target::Id { session, .. } | Target::Message { session, .. } => self.sessions.find(session),
            Target::Task(item) => self.tasks_and_children.get(item).copied(),
        };
        let entries = key.into_iter().flat_map(|key| self.entries_of(key));
        let taken_on = entries
            .filter(|(entry, _)| target.names(entry.item(), entry.work.id()))
            .map(|(entry, found)| (by.may_cancel(&entry.work), found));
        let is_target = |message: &&Message<P>| {
            Some(&message.session) == target.session() && target.names(message.item, message.details().id.as_ref())
        };
        let is_cancelled = |message: &&Message<P>| self.unchecked.cancelled.contains_key(&message.item);
        let unchecked = self.unchecked.messages().filter(is_target).filter(|message| !is_cancelled(message));
        let unchecked = unchecked.map(|message| (by.may_cancel_message(message), Found::Unchecked(message.item)));
        let deferred = target.session().filter(|_| !self.is_closed()).map(|session| self.deferred.in_session(session));
        let deferred = deferred.into_iter().flatten().filter(is_target);
        let deferred = deferred.map(|message| (by.may_cancel_message(message), Found::Deferred(message.item)));
        let mut matches = taken_on.chain(unchecked).chain(deferred).peekable();
        matches.peek().ok_or(CancelError::NotFound)?;
        matches.find_map(|(is_allowed, found)| is_allowed.then_some(found)).ok_or(CancelError::Denied)
    }

    fn entries_of(&self, key: SessionKey) -> impl Iterator<Item = (&Entry<P, T>, Found)> {
        let session = &self.sessions[key];
        let waiting = session.line.iter().enumerate().map(move |(index, entry)| (entry, Found::Waiting(key, index)));
        let in_runs = session.runs.iter().flat_map(|&id| {
            let run = &self.runs[id];
            let found = move |index| if index < run.started_with { Found::Started(id) } else { Found::HandedOver };
            run.all_entries().enumerate().map(move |(index, entry)| (entry, found(index)))
        });
        waiting.chain(in_runs)
    }

    pub(super) fn stop(&mut self, session: &str, by: &Requester) -> StopReport {
        let deferred = self.drop_deferred(session, DropReason::Cancelled, |message| by.may_cancel_message(message));
        let mut report = StopReport { dropped: deferred, ..StopReport::default() };
        let Some(key) = self.sessions.find(session) else { return report };
        let dropped = self.withdraw(key, |entry| by.may_cancel(&entry.work));
        report.dropped += dropped.len();
        for entry in dropped {
            self.drop_entry(entry, DropReason::Cancelled);
        }
        for run in self.sessions[key].runs.clone() {
            if by.may_cancel(self.runs[run].lead()) {
                self.abort(run, AbortReason::Stop);
                report.aborted = true;
            } else {
                report.run_denied |= self.runs[run].abort.is_none();
            }
        }
        StopReport { waiting_denied: self.sessions[key].line.len(), ..report }
    }

    /// Takes out what is `wanted` of all that waits in a session, or that its run has been handed and not taken.
    pub(super) fn withdraw(&mut self, key: SessionKey, wanted: impl Fn(&Entry<P, T>) -> bool) -> Vec<Entry<P, T>> {
        let session = self.sessions.change(key);
        let mut entries = Vec::new();
        if let Some(run) = session.first_run() {
            entries = self.runs[run].take_back(&wanted);
            if !entries.is_empty() {
                self.cx.journal.run_changed(run);
                self.lapse_withdrawn_answers(run, &entries);
            }
        }
        entries.extend(self.sessions.change(key).line.extract(&mut self.cx, wanted));
        entries
    }
}
